"""The steps around the image example's detector in Triton's Python backend, on Pillow and NumPy."""

import io
import json
from typing import Any

import numpy as np
import triton_python_backend_utils as triton
from PIL import Image

SIDE = 320


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        given = {key: value["string_value"] for key, value in parameters.items()}
        self.step = getattr(self, given.pop("pipeline").lower())
        self.limits = {key: float(value) for key, value in given.items()}

    def execute(self, requests: list[Any]) -> list[Any]:
        responses = []
        for request in requests:
            outputs = self.step({tensor.name(): tensor.as_numpy() for tensor in request.inputs()})
            responses.append(triton.InferenceResponse([triton.Tensor(*o) for o in outputs.items()]))
        return responses

    def preprocess(self, inputs: dict[str, Any]) -> dict[str, Any]:
        picture = Image.open(io.BytesIO(inputs["JPEG"][0]))
        if picture.width * picture.height > self.limits["max_pixels"]:
            raise ValueError(f"JPEG: a picture of {picture.size} is over max_pixels")
        width, height = (round(side * SIDE / max(picture.size)) for side in picture.size)
        # As in the example: four pixels for each, where resize() would smooth over all of them.
        whole = (0, 0, *picture.size)
        rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
        scaled = rgb.transform(
            (width, height), Image.Transform.EXTENT, whole, Image.Resampling.BILINEAR
        )
        image = np.zeros((1, 3, SIDE, SIDE), np.float32)
        planes = np.asarray(scaled).transpose(2, 0, 1)
        np.divide(planes, np.float32(255), out=image[0, :, :height, :width])
        return {"IMAGE": image, "SIZE": np.array(picture.size, np.float32)}

    def postprocess(self, inputs: dict[str, Any]) -> dict[str, Any]:
        candidates, size = inputs["CANDIDATES"][0], inputs["SIZE"]
        left = candidates[candidates[:, 4] >= self.limits["min_score"]]
        left = left[np.argsort(-left[:, 4], kind="stable")]
        best = []
        # Python runs once for each box that is kept, not for each candidate.
        while len(left):
            first, left = left[0], left[1:]
            best.append(first)
            shared = area(np.maximum(first[:2], left[:, :2]), np.minimum(first[2:4], left[:, 2:4]))
            both = area(first[:2], first[2:4]) + area(left[:, :2], left[:, 2:4]) - shared
            left = left[(left[:, 5] != first[5]) | (shared <= self.limits["max_overlap"] * both)]
        kept = np.array(best, np.float32).reshape(-1, 6)
        boxes = np.clip(kept[:, :4] * np.float32(size.max() / SIDE), 0, np.tile(size, 2))
        return {"BOXES": boxes, "SCORES": kept[:, 4].copy(), "CLASSES": kept[:, 5].astype(np.int32)}


def area(top_left: Any, bottom_right: Any) -> Any:
    return np.maximum(bottom_right - top_left, 0).prod(axis=-1)
