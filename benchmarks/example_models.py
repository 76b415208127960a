"""The examples as contenders: each beside a Python model that has the same config."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download

from examples.generate import EXAMPLES
from examples.onnx_engine.get_models import MINILM_ON_THE_HUB

from .models import PEERS, add_model, build_isolated, build_project, model_name, parameters


def add_jet_models(repository: Path, work: Path) -> None:
    add_built_jets(repository, _contenders("jets", work))


def add_built_jets(repository: Path, contenders: Mapping[str, Sequence[Path]]) -> None:
    for peer, code in {**contenders, "python": [PEERS / "jets.py"]}.items():
        add_model(repository / model_name("jets", peer), _config("jets", "jets", peer), *code)


def add_box_models(repository: Path, work: Path) -> None:
    """Every ensemble has the same detector, in the server's process."""
    contenders = _contenders("boxes", work)
    add_model(repository / "detector", _config("boxes", "detector"), *contenders["ours"])
    for peer, code in contenders.items():
        ensemble = _config("boxes", "boxes")
        for step in "preprocess", "postprocess":
            add_model(repository / model_name(step, peer), _config("boxes", step, peer), *code)
            ensemble = ensemble.replace(f'"{step}"', f'"{model_name(step, peer)}"')
        add_model(repository / model_name("boxes", peer), ensemble)


def add_onnx_models(repository: Path, work: Path) -> None:
    weights = Path(hf_hub_download(MINILM_ON_THE_HUB, "onnx/model.onnx"))
    prefix = f"-DCMAKE_PREFIX_PATH={os.environ['ONNXRUNTIME_PREFIX']}"
    for peer, code in _contenders("onnx_engine", work, prefix).items():
        # More threads would spin, on the cores that the client needs.
        config = _config("onnx_engine", "minilm", peer) + parameters({"threads": "1"})
        add_model(repository / model_name("onnx", peer), config, *code, weights)


def _contenders(example: str, work: Path, *options: str) -> dict[str, list[Path]]:
    built = build_project(EXAMPLES / example, work, *options)
    return {
        "ours": [built / f"libtriton_{example}.so"],
        "worker": build_isolated(built.parent, *options),
        "python": [PEERS / f"{example}.py"],
    }


def _config(example: str, model: str, peer: str = "ours") -> str:
    config = (EXAMPLES / example / "model_repository" / model / "config.pbtxt").read_text()
    if peer == "python":
        config = config.replace(f'backend: "{example}"', 'backend: "python"')
    return re.sub(r"(?m)^name:.*\n", "", config)
