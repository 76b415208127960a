"""Put an ONNX file in each model's folder: one is downloaded, and one is written here."""

import shutil
from pathlib import Path

import onnx.parser
from huggingface_hub import hf_hub_download

MODELS = Path(__file__).resolve().parent / "model_repository"
MINILM = MODELS / "minilm/1/model.onnx"
TAGGER = MODELS / "tagger/1/tagger.onnx"
MINILM_ON_THE_HUB = "Xenova/all-MiniLM-L6-v2"

# Made-up weights. It is here for its tensors: strings, scalars, and a length that the data decide.
TAGGER_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
tagger (float[N, 4] features, double cut, string[N] labels)
    => (float16[N] scores, bool[N] passes, string[M] kept, int64 count)
<float[4] weights = {1.5, -2.0, 0.5, 0.25}>
{
    terms = Mul(features, weights)
    logits = ReduceMean<axes = [1], keepdims = 0>(terms)
    exact = Sigmoid(logits)
    scores = Cast<to = 10>(exact)
    threshold = Cast<to = 1>(cut)
    passes = Greater(exact, threshold)
    kept = Compress(labels, passes)
    count = Size(kept)
}
"""


def write_tagger() -> None:
    onnx.save(onnx.parser.parse_model(TAGGER_GRAPH), TAGGER)


def download_minilm() -> None:
    shutil.copyfile(hf_hub_download(MINILM_ON_THE_HUB, "onnx/model.onnx"), MINILM)


if __name__ == "__main__":
    write_tagger()
    download_minilm()
