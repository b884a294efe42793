#!/usr/bin/env python3
"""Derive from shapes_float.tflite two samples with a fault for `compare` to find (needs tensorflow-cpu 2.19)."""

import numpy as np
from make_samples import SAMPLES, calibrate, classify, examples, quantise, serialise
from tensorflow.lite.python import schema_py_generated as schema


def tensor_named(model: schema.ModelT, name: str) -> schema.TensorT:
    return next(tensor for tensor in model.subgraphs[0].tensors if tensor.name == name.encode())


def with_narrow_range(floating: bytes, pictures: np.ndarray) -> bytes:
    """Quantised as if calibration had seen only a fraction of one tensor's range."""
    calibrated = schema.ModelT.InitFromPackedBuf(calibrate(floating, pictures), 0)
    recorded = tensor_named(calibrated, "spatial").quantization
    recorded.max = recorded.max / 8
    return serialise(quantise(floating, serialise(calibrated)))


def with_large_values(floating: bytes) -> bytes:
    """The same function in float32, but `head` works at a magnitude that float16 cannot hold."""
    model = schema.ModelT.InitFromPackedBuf(floating, 0)
    factor = 2.0**14
    for name, by in (("head/weights", factor), ("head/bias", factor), ("logits/weights", 1 / factor)):
        buffer = model.buffers[tensor_named(model, name).buffer]
        buffer.data = (buffer.data.view(np.float32) * np.float32(by)).view(np.uint8)
    return serialise(model)


def main() -> None:
    floating = (SAMPLES / "shapes_float.tflite").read_bytes()
    random = np.random.default_rng(1)
    files = {
        "shapes_int8_bad.tflite": with_narrow_range(floating, examples(200, random)[0]),
        "shapes_float_large.tflite": with_large_values(floating),
    }
    unseen, truth = examples(500, random)
    for name, model in files.items():
        (SAMPLES / name).write_bytes(model)
        print(f"{name}: right on {np.mean(classify(model, unseen) == truth):.1%} of new pictures")


if __name__ == "__main__":
    main()
