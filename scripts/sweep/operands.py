"""Random operands for the numeric cases. The kinds "qi8", "qu8" and "qi16" are types with a scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cases import TYPES, Tensor, draw, given, result

QUANTIZED = ("qi8", "qu8", "qi16")
UNSCALED = ("i8", "u8", "i16")
KINDS = ("f32", "f16", "f64", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "bool", "c64", *QUANTIZED)
ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def type_of(kind: str) -> str:
    return kind.removeprefix("q")


class Operands:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def scaling(self, kind: str, reach: float) -> dict[str, Any]:
        """A scale and a zero point under which the type spans about [-reach, reach]."""
        if kind not in QUANTIZED:
            return {}
        limits = np.iinfo(TYPES[type_of(kind)][1])
        scale = self.rng.uniform(0.8, 1.25) * 2 * reach / (limits.max - limits.min)
        zero_point = 0 if kind == "qi16" else limits.min + 128 + int(self.rng.integers(-40, 41))
        return {"scale": scale, "zero_point": zero_point}

    def input(self, kind: str, shape: Sequence[int], reach: float = 4, **fields: Any) -> Tensor:
        return given(draw(self.rng, type_of(kind), shape), type_of(kind), **self.scaling(kind, reach) | fields)

    def constant(self, kind: str, shape: Sequence[int], reach: float = 4, **fields: Any) -> Tensor:
        return self.input(kind, shape, reach, constant=True, **fields)

    def output(self, kind: str, reach: float = 4, **fields: Any) -> Tensor:
        return result(type_of(kind), **self.scaling(kind, reach) | fields)


def like(tensor: Tensor) -> Tensor:
    """A result with the same type and quantisation."""
    return result(tensor.type, scale=tensor.scale, zero_point=tensor.zero_point)


def values_of(tensor: Tensor) -> np.ndarray:
    assert tensor.values is not None
    return tensor.values


def positive(tensor: Tensor) -> Tensor:
    """Replaces the values that stand for zero or less."""
    values = values_of(tensor)
    if values.dtype.kind in "fiu":
        least = np.asarray(tensor.zero_point, values.dtype) + 1
        values[...] = np.maximum(np.maximum(values, -values if values.dtype.kind != "u" else values), least)
    return tensor


def nonzero(tensor: Tensor) -> Tensor:
    values = values_of(tensor)
    values[values == tensor.zero_point] = np.asarray(tensor.zero_point) + 1
    return tensor
