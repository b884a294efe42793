#!/usr/bin/env python3
"""Quantise a Hugging Face sentence embedder until its embeddings only just keep a cosine with the float model's.

    pip install . litert-torch transformers
    examples/python/quantize_to_cosine.py sentences.txt --cosine 0.999 -o small.tflite

The text file has one sentence on each line. Half of them calibrate the model, and the others judge it.
"""

import argparse
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import passlens
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
TOKENS = 128


def embeddings(model: passlens.Model, sets: Sequence[Inputs]) -> NDArray[Any]:
    """One row of length 1 for each set of inputs."""
    rows = np.stack([next(iter(model.run(inputs).values())).ravel() for inputs in sets]).astype(np.float64)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def quantize_to_cosine(model: passlens.Model, sets: Sequence[Inputs], cosine: float) -> passlens.Result:
    calibration, evaluation = sets[::2], sets[1::2]
    expected = embeddings(model, evaluation)

    def worst_cosine(candidate: passlens.Model) -> float:
        return float((embeddings(candidate, evaluation) * expected).sum(axis=1).min())

    return model.quantize(calibration, metric=worst_cosine, min_metric=cosine)


def tokenise(name: str, sentences: list[str]) -> list[Inputs]:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer(sentences, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np")
    rows = zip(batch.input_ids.astype(np.int32), batch.attention_mask.astype(np.int32), strict=True)
    return [{"ids": ids[None], "mask": mask[None]} for ids, mask in rows]


def convert(name: str, sample: Inputs) -> passlens.Model:
    import litert_torch
    import torch
    import transformers

    class Embedder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = transformers.AutoModel.from_pretrained(name)

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            weights = mask[..., None].float()
            states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
            return (states * weights).sum(1) / weights.sum(1)

    arguments = {key: torch.from_numpy(value) for key, value in sample.items()}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "float.tflite")
        litert_torch.convert(Embedder().eval(), sample_kwargs=arguments).export(str(file))
        return passlens.open(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--cosine", type=float, default=0.999, help="the least that any sentence may have")
    parser.add_argument("-o", "--output", type=Path, default=Path("small.tflite"))
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("passlens").setLevel(logging.INFO)

    lines = arguments.sentences.read_text(encoding="utf-8-sig").splitlines()
    sets = tokenise(arguments.model, [line for line in lines if line.strip()])
    result = quantize_to_cosine(convert(arguments.model, sets[0]), sets, arguments.cosine)
    print(result)
    result.model.save(arguments.output)


if __name__ == "__main__":
    main()
