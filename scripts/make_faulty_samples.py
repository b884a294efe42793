#!/usr/bin/env python3
"""Derive from shapes_float.tflite samples with a fault for PassLens to find (needs tensorflow-cpu 2.19)."""

import copy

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


def with_gather_nd(floating: bytes) -> bytes:
    """The same function, but `mix` is read through a GATHER_ND, as converters from PyTorch write indexing."""
    model = schema.ModelT.InitFromPackedBuf(floating, 0)
    graph = model.subgraphs[0]
    source = tensor_named(model, "mix")
    source_index = graph.tensors.index(source)

    indices, gathered, buffer = schema.TensorT(), copy.deepcopy(source), schema.BufferT()
    positions = np.array(list(np.ndindex(*source.shape[:2])), np.int32).reshape(*source.shape[:2], 2)
    buffer.data = positions.reshape(-1).view(np.uint8)
    indices.name, indices.type, indices.shape = b"rows/indices", schema.TensorType.INT32, positions.shape
    indices.buffer = len(model.buffers)
    gathered.name = b"rows"
    model.buffers.append(buffer)
    graph.tensors += [indices, gathered]

    writer = next(place for place, operator in enumerate(graph.operators) if source_index in operator.outputs)
    for operator in graph.operators:
        operator.inputs = [len(graph.tensors) - 1 if each == source_index else each for each in operator.inputs]
    code, gather = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.GATHER_ND
    gather.opcodeIndex = len(model.operatorCodes)
    gather.inputs, gather.outputs = [source_index, len(graph.tensors) - 2], [len(graph.tensors) - 1]
    model.operatorCodes.append(code)
    graph.operators.insert(writer + 1, gather)
    return serialise(model)


def main() -> None:
    floating = (SAMPLES / "shapes_float.tflite").read_bytes()
    random = np.random.default_rng(1)
    files = {
        "shapes_int8_bad.tflite": with_narrow_range(floating, examples(200, random)[0]),
        "shapes_float_large.tflite": with_large_values(floating),
        "shapes_float_gather.tflite": with_gather_nd(floating),
    }
    unseen, truth = examples(500, random)
    for name, model in files.items():
        (SAMPLES / name).write_bytes(model)
        print(f"{name}: right on {np.mean(classify(model, unseen) == truth):.1%} of new pictures")


if __name__ == "__main__":
    main()
