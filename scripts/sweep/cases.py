"""What a case module builds its cases from.

A case module is any file in this folder with a function `cases(rng)` that yields Case objects:

    def cases(rng):
        yield single("neg_f32", "NEG", [given(rng.normal(size=5), "f32")], result("f32"))

Types are named as in PassLens's text form, and options as in core/ops/options.fbs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# The code in a file, and the NumPy type that holds the values.
TYPES: dict[str, tuple[int, Any]] = {
    "f32": (0, np.float32),
    "f16": (1, np.float16),
    "i32": (2, np.int32),
    "u8": (3, np.uint8),
    "i64": (4, np.int64),
    "string": (5, np.bytes_),
    "bool": (6, np.bool_),
    "i16": (7, np.int16),
    "c64": (8, np.complex64),
    "i8": (9, np.int8),
    "f64": (10, np.float64),
    "c128": (11, np.complex128),
    "u64": (12, np.uint64),
    "resource": (13, np.int32),
    "u32": (15, np.uint32),
    "u16": (16, np.uint16),
    "i4": (17, np.int8),
    "bf16": (18, np.float32),
    "i2": (19, np.int8),
    "u4": (20, np.uint8),
}
PACKED_BITS = {"i2": 2, "i4": 4, "u4": 4}


@dataclass(frozen=True)
class Sparsity:
    """Each level is a dense size, or the segments and indices of a compressed axis."""

    order: Sequence[int]
    block_map: Sequence[int]
    levels: Sequence[int | tuple[Sequence[int], Sequence[int]]]


@dataclass(eq=False)
class Tensor:
    type: str
    shape: Sequence[int] | None = None  # None: as the judge computes it.
    values: np.ndarray | None = None  # Of a constant, or of an input of the model.
    constant: bool = False
    scale: ArrayLike | None = None  # One, or one for each index of `axis`.
    zero_point: ArrayLike = 0
    axis: int = 0
    variable: bool = False
    dynamic: bool = False  # The file declares every extent unknown.
    sparsity: Sparsity | None = None
    block_scales: "Tensor | None" = None
    block_size: int = 0


def given(values: ArrayLike, type: str, **fields: Any) -> Tensor:
    """An input of the model."""
    array = np.asarray(values).astype(TYPES[type][1])
    return replace(Tensor(type, array.shape, array), **fields)


def constant(values: ArrayLike, type: str = "i32", **fields: Any) -> Tensor:
    return given(values, type, constant=True, **fields)


def result(type: str, **fields: Any) -> Tensor:
    return Tensor(type, **fields)


def draw(rng: np.random.Generator, type: str, shape: Sequence[int]) -> np.ndarray:
    """Floats within [-4, 4] on a grid that compresses well, integers over their whole range up to 16 bits."""
    kind = np.dtype(TYPES[type][1]).kind
    if kind == "c":
        return draw(rng, "f32", shape) + 1j * draw(rng, "f32", shape)
    if kind == "f":
        return np.asarray(rng.integers(-256, 257, shape) / 64)
    if kind == "S":
        return np.asarray(rng.choice(np.array([b"", b"a", b"ab", b"lens", "café".encode()]), shape))
    bits = 1 if kind == "b" else PACKED_BITS.get(type, min(8 * np.dtype(TYPES[type][1]).itemsize, 16))
    return np.asarray(rng.integers(0, 2**bits, shape) - (2 ** (bits - 1) if kind == "i" else 0))


@dataclass
class Op:
    name: str  # As in a file: "CONV_2D", or a custom code.
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: dict[str, Any] = field(default_factory=dict)  # Enum values may be given by name.
    custom_options: bytes | None = None
    intermediates: Sequence[Tensor] = ()


@dataclass
class Graph:
    ops: Sequence[Op]
    inputs: Sequence[Tensor] | None = None  # None: all that given() made, in order of use.
    outputs: Sequence[Tensor] | None = None  # None: the results of the last operator.


class Judge(Enum):
    REFERENCE = ("tensorflow", "reference")
    DEFAULT = ("tensorflow", "default")
    NEWEST_REFERENCE = ("ai-edge-litert", "reference")
    NEWEST_DEFAULT = ("ai-edge-litert", "default")


@dataclass
class Case:
    name: str
    graphs: Sequence[Graph]  # The first is the entry.
    judges: Sequence[Judge] = tuple(Judge)  # The first that runs the model gives the outputs.
    probe: bool = False  # The case is left out, and no error, if no judge runs it.
    circle: bool = False
    twin: Sequence[Graph] | None = None  # For what LiteRT cannot run: an equivalent model for it to run instead,
    expected: Sequence[np.ndarray] | None = None  # or the outputs by a formula.


def single(
    name: str,
    operator: str,
    inputs: Sequence[Tensor | None],
    outputs: Tensor | Sequence[Tensor],
    options: dict[str, Any] | None = None,
    custom_options: bytes | None = None,
    **fields: Any,
) -> Case:
    """A model of one operator."""
    results = [outputs] if isinstance(outputs, Tensor) else outputs
    return Case(name, [Graph([Op(operator, inputs, results, options or {}, custom_options)])], **fields)
