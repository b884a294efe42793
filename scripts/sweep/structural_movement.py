"""Operators that rearrange elements in a fixed pattern, and those that make a tensor from shapes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from cases import Case, Graph, Op, Sparsity, Tensor, constant, given, result, single
from operands import Operands, like

# One kind for each width of an element, and those that LiteRT treats apart.
MOVED = ("f32", "f16", "i64", "bool", "string", "c64", "qi8", "qu8", "qi16")
Arguments = Sequence[Any]
Variant = tuple[Sequence[int], Arguments, dict[str, Any]]


def slicing(begin: Arguments, end: Arguments, strides: Arguments, **masks: int) -> Variant:
    return (3, 4, 5), [begin, end, strides], masks


# For each operator: the input's shape, the further operands and the options. The first is tried with every kind.
VARIANTS: dict[str, list[Variant]] = {
    "RESHAPE": [
        ((2, 3, 2), [[-1, 4]], {}),
        ((2, 3), [], {"new_shape": [3, -1]}),
        ((2, 3), [[[6]]], {"new_shape": [3, 2]}),
        ((1, 1), [], {"new_shape": [0]}),
        ((1,), [np.zeros(0)], {}),
        ((4, 0, 3), [[2, 0, -1]], {}),
        ((4, 0), [[-1, 2]], {}),
    ],
    "SQUEEZE": [((1, 3, 1, 2), [], {}), ((1, 3, 1, 1), [], {"squeeze_dims": [-1, 0, 0]}), ((1, 1), [], {})],
    "EXPAND_DIMS": [((2, 3), [-1], {}), ((), [[0]], {}), ((2, 3), [-3], {})],
    "SLICE": [
        ((3, 4, 2), [[1, 1, 0], [2, -1, 1]], {}),
        ((2, 2, 3, 2, 3), [[1, 0, 1, 0, 1], [1, 2, 2, -1, 2]], {}),
        ((3, 2), [[3, 0], [0, 2]], {}),
    ],
    "STRIDED_SLICE": [
        slicing([0, -1, 1], [2, 0, 9], [1, -2, 2]),
        slicing([1, 1, 1], [2, 2, 2], [-1, 1, -2], begin_mask=5, end_mask=6),
        slicing([-1, 2, 0], [0, 0, 5], [1, 1, 1], shrink_axis_mask=3),
        slicing([1, 2, 3], [2, 3, 4], [1, 1, 1], shrink_axis_mask=7),
        slicing([2], [3], [1], shrink_axis_mask=1, begin_mask=1),
        slicing([0, 1], [0, 4], [1, 2], ellipsis_mask=1),
        slicing([1, 0, 0, -2], [3, 0, 0, 0], [1, 1, 1, 1], ellipsis_mask=4, new_axis_mask=2, shrink_axis_mask=8),
        slicing([0, 0], [0, 0], [1, 1], ellipsis_mask=1, new_axis_mask=2),
        slicing([0, 1], [0, 2], [1, 1], new_axis_mask=1),
        slicing([1], [3], [1]),
        slicing([2, 0, 0], [1, 4, 5], [1, 1, 1]),
        slicing([-99, 99, 4], [2**31 - 1, -99, -6], [2, -1, -3]),
        slicing([1, 0, -1], [2, 3, -3], [1, 2, -1], offset=True),
    ],
    "TRANSPOSE": [
        ((2, 3, 4), [[2, 0, 1]], {}),
        ((2, 1, 3, 2, 2, 2), [[5, 2, 1, 0, 4, 3]], {}),
        ((2, 3), [[-1, -2]], {}),
        ((2, 0, 3), [[1, 2, 0]], {}),
    ],
    "REVERSE_V2": [((2, 3, 2), [[1]], {}), ((2, 3, 2, 2), [[-2, 1]], {}), ((5,), [[-1]], {})],
    "BROADCAST_TO": [((3, 1), [[2, 3, 2]], {}), ((), [[2, 2]], {}), ((1, 2), [[0, 2]], {})],
    "TILE": [((2, 1, 3), [[2, 3, 1]], {}), ((2, 2), [[0, 2]], {}), ((3,), [[3]], {})],
    "SPACE_TO_DEPTH": [((1, 4, 2, 3), [], {"block_size": 2}), ((2, 3, 6, 1), [], {"block_size": 3})],
    "DEPTH_TO_SPACE": [((1, 2, 1, 12), [], {"block_size": 2}), ((2, 1, 2, 9), [], {"block_size": 3})],
    "PAD": [
        ((1, 2, 3, 2), [[[0, 0], [1, 2], [0, 1], [0, 0]]], {}),
        ((2, 1, 2, 1, 2), [[[1, 0], [0, 1], [1, 0], [0, 0], [2, 1]]], {}),
        ((3,), [[[0, 2]]], {}),
        ((0, 2), [[[1, 1], [0, 1]]], {}),
    ],
    "MIRROR_PAD": [
        ((3, 4), [[[2, 1], [0, 3]]], {"mode": "REFLECT"}),
        ((2, 3, 2), [[[2, 1], [1, 3], [1, 0]]], {"mode": "SYMMETRIC"}),
        ((1, 3, 3, 1), [[[0, 0], [1, 1], [2, 2], [0, 0]]], {"mode": "REFLECT"}),
    ],
    "SPACE_TO_BATCH_ND": [((2, 3, 4, 2), [[2, 3], [[1, 0], [0, 2]]], {}), ((2, 5, 2), [[3], [[0, 1]]], {})],
    "BATCH_TO_SPACE_ND": [((12, 2, 2, 1), [[2, 3], [[1, 0], [1, 2]]], {}), ((4, 3, 2), [[2], [[0, 1]]], {})],
    "REVERSE_SEQUENCE": [
        ((3, 4, 2), [[4, 0, 3]], {"seq_dim": 1, "batch_dim": 0}),
        ((4, 2, 3), [[2, 4, 1]], {"seq_dim": 0, "batch_dim": 2}),
    ],
    "ZEROS_LIKE": [((2, 3), [], {})],
}


def variant_cases(make: Operands, operator: str, variants: list[Variant]) -> Iterator[Case]:
    def case(name: str, kind: str, variant: Variant, probe: bool, type: str = "i32", fixed: bool = True) -> Case:
        shape, arguments, options = variant
        data = make.input(kind, shape)
        operands = [given(values, type, constant=fixed) for values in arguments]
        return single(f"{operator.lower()}_{name}", operator, [data, *operands], like(data), options, probe=probe)

    yield from (case(kind, kind, variants[0], probe=True) for kind in MOVED)
    yield from (case(str(number), "i32", variant, probe=False) for number, variant in enumerate(variants))
    if variants[0][1]:
        yield case("operands_at_run_time", "f32", variants[0], probe=False, fixed=False)
    if operator in ("EXPAND_DIMS", "SLICE", "BROADCAST_TO", "TILE", "PAD", "MIRROR_PAD", "REVERSE_SEQUENCE"):
        yield case("i64_operands", "f32", variants[0], probe=False, type="i64")


def alike(make: Operands, kind: str, *shapes: Sequence[int]) -> list[Tensor]:
    """Inputs that share their quantisation."""
    scaling = make.scaling(kind, 4)
    return [make.input(kind, shape, **scaling) for shape in shapes]


def typed_cases(make: Operands, kind: str) -> Iterator[Case]:
    def case(name: str, operator: str, inputs: Sequence[Tensor], results: int = 1, **options: Any) -> Case:
        return single(f"{name}_{kind}", operator, inputs, [like(a) for _ in range(results)], options, probe=True)

    a, b, wide, row, value = alike(make, kind, (2, 3), (2, 3), (2, 6), (1, 2), ())
    yield case("concatenation", "CONCATENATION", [a, wide, b], axis=-1)
    yield case("pack", "PACK", [a, b], values_count=2, axis=1)
    yield case("unpack", "UNPACK", [a], 3, num=3, axis=-1)
    yield case("split", "SPLIT", [constant(-1), wide], 3, num_splits=3)
    yield case("split_v", "SPLIT_V", [wide, constant([1, -1, 0, 2]), constant(1)], 4, num_splits=4)
    yield case("padv2", "PADV2", [a, constant([[1, 0], [2, 1]]), value])
    yield case("dilate", "DILATE", [a, constant([2, 3]), value])
    yield case("fill", "FILL", [constant([2, 3]), value])
    yield case("update_slice", "DYNAMIC_UPDATE_SLICE", [wide, row, given([-1, 9], "i32")])
    yield case("select", "SELECT", [make.input("bool", (2, 3)), a, b])
    yield case("select_v2", "SELECT_V2", [make.input("bool", (2, 1, 3)), a, value])
    pads: dict[str, Any] = {"edge_padding_low": [1, -1], "edge_padding_high": [0, 2], "interior_padding": [1, 2]}
    yield case("stablehlo_pad", "STABLEHLO_PAD", [a, value], **pads)


def awkward_cases(make: Operands) -> Iterator[Case]:
    def case(name: str, operator: str, inputs: Sequence[Tensor], results: int = 1, **options: Any) -> Case:
        return single(name, operator, inputs, [result("f32") for _ in range(results)], options)

    def real(*shape: int) -> Tensor:
        return make.input("f32", shape)

    parts = [make.input("qu8", (2, 40), reach) for reach in (1, 3, 9)]
    yield single("concatenation_rescaled", "CONCATENATION", parts, make.output("qu8"), {"axis": 1})
    yield case("concatenation_one", "CONCATENATION", [real(2, 2)])
    yield case("concatenation_empty", "CONCATENATION", [real(2, 0, 2), real(2, 1, 2)], axis=1)
    yield case("concatenation_scalars", "CONCATENATION", [constant(1, "f32"), constant(2, "f32")])
    yield case("pack_scalars", "PACK", [real(), real(), real()], values_count=3, axis=-1)
    yield case("unpack_scalars", "UNPACK", [real(2)], 2, num=2)
    yield case("split_at_run_time", "SPLIT", [given([0], "i32"), real(4, 2)], 2, num_splits=2)
    yield case("split_v_at_run_time", "SPLIT_V", [real(2, 5), given([2, 3], "i64"), given(-1, "i32")], 2, num_splits=2)
    yield case("fill_at_run_time", "FILL", [given([2, 0, 1], "i64"), real()])
    yield case("fill_scalar", "FILL", [constant([]), real()])
    yield case(
        "update_slice_i64_starts", "DYNAMIC_UPDATE_SLICE", [real(3, 4, 2), real(2, 2, 2), given([1, 1, 0], "i64")]
    )
    yield case("select_rows", "SELECT", [given([1, 0, 1], "bool"), real(3, 3), real(3, 3)])
    yield case("select_all", "SELECT", [given(0, "bool"), real(3, 2), real(3, 2)])
    yield case("select_v2_columns", "SELECT_V2", [given([1, 0, 1], "bool"), real(3, 1), real(2, 1, 1, 1, 3)])
    crops: dict[str, Any] = {"edge_padding_low": [-3, 0], "edge_padding_high": [-1, -2], "interior_padding": [1, 0]}
    yield case("stablehlo_pad_crops", "STABLEHLO_PAD", [real(5, 4), real()], **crops)


def diagonal_cases(make: Operands) -> Iterator[Case]:
    # LiteRT takes the types that are missing here for float32.
    for kind in ("f32", "i32", "i64", "qi8", "qu8", "qi16"):
        wide, tall, diagonal = alike(make, kind, (3, 2, 4), (3, 4, 2), (3, 2))
        yield single(f"matrix_diag_{kind}", "MATRIX_DIAG", [diagonal], like(diagonal))
        matrices = wide if kind.startswith("q") else tall
        yield single(f"matrix_set_diag_{kind}", "MATRIX_SET_DIAG", [matrices, diagonal], like(diagonal))


def generator_cases(make: Operands) -> Iterator[Case]:
    for type in ("i32", "i64"):
        yield single(
            f"shape_{type}", "SHAPE", [make.input("f32", (2, 0, 3))], result(type), {"out_type": "INT" + type[1:]}
        )
        shapes = [given([2, 1, 0, 1], type), given([3, 1, 5], type)]
        yield single(f"broadcast_args_{type}", "BROADCAST_ARGS", shapes, result(type))
    yield single("shape_of_scalar", "SHAPE", [given(b"a", "string")], result("i32"), {"out_type": "INT32"})
    yield single("rank", "RANK", [make.input("qi8", (2, 1, 3))], result("i32"))
    ranges = [
        ("i32", 3, 12, 4),
        ("i32", 2, 2, 1),
        ("i64", 2**40, -5, -(2**38)),
        ("f32", 1, -2, -0.3),
        ("f32", 0, 1, 0.1),
    ]
    for number, (type, *bounds) in enumerate(ranges):
        operands = [given(bound, type, constant=number % 2 == 0) for bound in bounds]
        yield single(f"range_{number}", "RANGE", operands, result(type))
    for source, shape, target in (
        ("f32", (3,), "u8"),
        ("i16", (3, 4), "i64"),
        ("i32", (2, 2), "u32"),
        ("u8", (4,), "i32"),
    ):
        yield single(f"bitcast_{source}_{target}", "BITCAST", [make.input(source, shape)], result(target))


def stored_form_cases(make: Operands) -> Iterator[Case]:
    blocks = Sparsity([0, 1, 2, 3], [0, 1], [2, ([0, 2, 3], [0, 2, 1]), 2, 2])
    for kind in ("f32", "f16", "qi8"):
        sparse = make.constant(kind, (12,), sparsity=blocks)
        sparse.shape = (4, 6)
        yield single(f"densify_{kind}", "DENSIFY", [sparse], like(sparse))

    # Python cannot read an int4 tensor, so these cases widen their result.
    packed = make.constant("i4", (3, 4), scale=0.5)
    for operator, operands in (
        ("TRANSPOSE", [given([1, 0], "i32")]),
        ("GATHER", [given([2, 0], "i32")]),
        ("RESHAPE", [given([4, 3], "i32")]),
        ("SLICE", [given([1, 1], "i32"), given([2, 3], "i32")]),
        ("CONCATENATION", [packed]),
    ):
        moved = like(packed)
        graph = Graph([Op(operator, [packed, *operands], [moved]), Op("DEQUANTIZE", [moved], [result("f32")])])
        yield Case(f"{operator.lower()}_i4", [graph], probe=True)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    make = Operands(rng)
    for operator, variants in VARIANTS.items():
        yield from variant_cases(make, operator, variants)
    for kind in MOVED:
        yield from typed_cases(make, kind)
    yield from awkward_cases(make)
    yield from diagonal_cases(make)
    yield from generator_cases(make)
    yield from stored_form_cases(make)
