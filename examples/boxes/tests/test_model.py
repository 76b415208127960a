"""The ensemble against what was drawn, and its first step against Pillow."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from tritonclient.utils import InferenceServerException

from scenes import draw

SIZES = [(640, 480), (300, 500), (1280, 720), (200, 200)]


def request(jpeg):
    return {"JPEG": np.array([jpeg], object)}


def check(model, jpeg, truth):
    answer = model.infer(request(jpeg))
    assert answer["BOXES"].shape == (len(truth), 4)
    assert answer["SCORES"].tolist() == sorted(answer["SCORES"], reverse=True)
    for *box, colour in truth:
        misses = np.abs(answer["BOXES"] - box).max(axis=1)
        assert misses.min() <= 4  # one of the detector's pixels, in the largest picture
        assert answer["CLASSES"][misses.argmin()] == colour


def test_sixteen_clients_each_get_their_own_boxes(model, triton_client):
    scenes = [draw(count, count, *SIZES[count % 4]) for count in range(17)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda scene: check(model, *scene), scenes * 12))
    statistics = triton_client.triton.get_inference_statistics("detector").model_stats[0]
    assert statistics.execution_count < statistics.inference_count  # some shared a batch


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("size", [(640, 480), (100, 160), (4, 4)], ids=str)
def test_preprocessing_agrees_with_pillow(triton_client, size, mode):
    file = io.BytesIO()
    Image.open(io.BytesIO(draw(1, 9)[0])).resize(size).convert(mode).save(file, "JPEG")
    step = max(size) / 320
    expected = (
        Image.open(file)
        .convert("RGB")
        .transform((320, 320), Image.AFFINE, (step, 0, 0, 0, step, 0), Image.BILINEAR)
    )
    answer = triton_client.infer("preprocess", request(file.getvalue()))
    assert tuple(answer["SIZE"]) == size
    np.testing.assert_allclose(answer["IMAGE"][0].transpose(1, 2, 0) * 255, expected, atol=2)


def claiming_to_be_huge(jpeg):
    sides = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:sides] + (60000).to_bytes(2, "big") * 2 + jpeg[sides + 4 :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda jpeg: b"", "a whole JPEG"),
        (lambda jpeg: b"\x89PNG" + jpeg, "Not a JPEG"),
        (lambda jpeg: jpeg[: len(jpeg) // 2], "Premature end"),
        (claiming_to_be_huge, "pixels, got 3600000000"),
    ],
    ids=["empty", "png", "cut", "huge"],
)
def test_a_bad_file_is_refused_and_the_next_is_served(model, damage, message):
    jpeg, truth = draw(0, 3)
    for _ in range(2):  # once for each instance
        with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{message}"):
            model.infer(request(damage(jpeg)))
    check(model, jpeg, truth)
