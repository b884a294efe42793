"""Gathers, scatters, lookups, searches, and reductions over segments and windows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from cases import Case, Graph, Judge, Op, Tensor, constant, given, result, single
from operands import Operands, like
from structural_movement import MOVED, alike

COUNTED = ("f32", "i32", "i64", "i16", "i8", "u8", "bool")


def ints(values: Any, type: str = "i32") -> Tensor:
    return given(values, type)


def gather_cases(make: Operands) -> Iterator[Case]:
    for kind in MOVED:
        data = make.input(kind, (4,) if kind == "string" else (4, 3))
        yield single(f"gather_{kind}", "GATHER", [data, ints([[3, 0], [1, 1]])], like(data), probe=True)
        data = make.input(kind, (4, 3))
        yield single(f"gather_nd_{kind}", "GATHER_ND", [data, ints([[3], [0]])], like(data), probe=True)
        lookup = [ints([7, 2, -4, 9]), constant([-4, 0, 7]), make.input(kind, (3,) if kind == "string" else (3, 2))]
        yield single(
            f"hashtable_lookup_{kind}", "HASHTABLE_LOOKUP", lookup, [like(lookup[2]), result("u8")], probe=True
        )

    data = make.input("f32", (2, 3, 4, 2))
    for name, indices, options in (
        ("scalar", ints(2, "i64"), {"axis": -2}),
        ("last_axis", ints([1, 0, 1], "i16"), {"axis": 3}),
        ("batched", ints([[3, 0], [1, 2]]), {"axis": 2, "batch_dims": 1}),
        ("batched_from_end", ints(make.rng.integers(0, 4, (2, 3, 1))), {"axis": 2, "batch_dims": -1}),
        ("batched_scalars", ints([2, 0]), {"axis": 1, "batch_dims": 1}),
        ("nothing", ints([]), {"axis": 1}),
    ):
        yield single(f"gather_{name}", "GATHER", [data, indices], result("f32"), options)
    for name, indices in (
        ("element", ints([1, 2, 3, 1], "i64")),
        ("slices", ints([[[1, 2]], [[0, 1]]], "i16")),
        ("nothing", ints(np.zeros((0, 2)))),
    ):
        yield single(f"gather_nd_{name}", "GATHER_ND", [data, indices], result("f32"))


def embedding_cases(make: Operands) -> Iterator[Case]:
    ids = ints([3, 0, 3])
    by_row = make.rng.uniform(0.01, 0.1, 4)
    block_scales = constant(make.rng.uniform(0.01, 0.1, (4, 2)), "f16")
    for name, table in (
        ("f32", make.constant("f32", (4, 2, 3))),
        ("i8", make.constant("i8", (4, 2, 3), scale=0.05)),
        ("u8", make.constant("u8", (4, 6), scale=0.05)),
        ("i8_by_row", make.constant("i8", (4, 6), scale=by_row)),
        ("i4_by_row", make.constant("i4", (4, 6), scale=by_row)),
        ("i2_by_row", make.constant("i2", (4, 8), scale=by_row)),
        ("i4_by_block", make.constant("i4", (4, 64), block_scales=block_scales, block_size=32)),
    ):
        # TensorFlow 2.19 ignores the scales of blocks.
        judges = [Judge.NEWEST_REFERENCE] if table.block_scales else list(Judge)
        yield single(f"embedding_{name}", "EMBEDDING_LOOKUP", [ids, table], result("f32"), judges=judges)
    table = make.constant("qi8", (4, 3))
    yield single("embedding_stays_i8", "EMBEDDING_LOOKUP", [ids, table], like(table))
    yield single(
        "embedding_to_f16", "EMBEDDING_LOOKUP", [ids, make.constant("i8", (4, 3), scale=by_row)], result("f16")
    )

    entries = [ints([1, 3, 0, 2]), ints([[0, 0, 0], [1, 0, 0], [1, 0, 1], [2, 1, 0]]), ints([3, 2, 2])]
    for combiner in ("SUM", "MEAN", "SQRTN"):
        inputs = [*entries, given([1, 2, 0.5, 4], "f32"), make.constant("f32", (4, 2, 2))]
        name = f"embedding_sparse_{combiner.lower()}"
        yield single(name, "EMBEDDING_LOOKUP_SPARSE", inputs, result("f32"), {"combiner": combiner})


def scatter_cases(make: Operands) -> Iterator[Case]:
    for type in COUNTED:
        updates, values, on, off = alike(make, type, (3, 2), (2,), (), ())
        for operator, inputs, options in (
            ("SCATTER_ND", [ints([[3], [1], [3]]), updates, constant([4, 2])], {}),
            ("SPARSE_TO_DENSE", [ints([[0, 2], [1, 0]]), constant([2, 3]), values, off], {}),
            ("ONE_HOT", [ints([[0, 2], [-1, 3]]), constant(3), on, off], {"axis": 1}),
            ("SEGMENT_SUM", [updates, ints([0, 0, 1])], {}),
        ):
            yield single(f"{operator.lower()}_{type}", operator, inputs, result(type), options, probe=True)
        for reduction in ("SUM", "PROD", "MIN", "MAX") if type in ("f32", "i32") else ():
            operator = f"UNSORTED_SEGMENT_{reduction}"
            yield single(f"{operator.lower()}_{type}", operator, [updates, ints([2, -1, 2]), constant(4)], result(type))

    cube, square, on, off = alike(make, "f32", (2, 2, 3), (2, 2), (), ())
    for name, operator, inputs, options in (
        ("scatter_nd_elements", "SCATTER_ND", [ints([[[0, 1], [2, 0]], [[1, 1], [0, 1]]]), square, ints([3, 2])], {}),
        ("sparse_to_dense_one_value", "SPARSE_TO_DENSE", [ints([1, 3], "i64"), ints([5], "i64"), on, off], {}),
        ("sparse_to_dense_one_index", "SPARSE_TO_DENSE", [ints(2), constant([4]), on, off], {}),
        ("one_hot_last", "ONE_HOT", [ints([1, 0, 4], "i64"), ints(5), on, off], {"axis": -1}),
        ("one_hot_scalar", "ONE_HOT", [ints(1), constant([3]), on, off], {"axis": 0}),
        ("unsorted_segment_matrix", "UNSORTED_SEGMENT_SUM", [cube, ints([[1, 0], [1, 2]]), ints([3])], {}),
    ):
        yield single(name, operator, inputs, result("f32"), options)


def search_cases(make: Operands) -> Iterator[Case]:
    for type in (*COUNTED, "f64"):
        # Few different values, so that there are ties and zeros.
        rows = given(make.rng.integers(-2, 3, (2, 9)), type)
        line = given(make.rng.integers(-2, 3, 12), type)
        for operator, inputs, outputs, options in (
            ("TOPK_V2", [rows, constant(4)], [like(rows), result("i32")], {}),
            ("UNIQUE", [line], [like(line), result("i32")], {}),
            ("WHERE", [rows], [result("i64")], {}),
            ("BUCKETIZE", [rows], [result("i32")], {"boundaries": [-1, 0.5, 2]}),
        ):
            yield single(f"{operator.lower()}_{type}", operator, inputs, outputs, options, probe=True)
    data = make.input("f32", (2, 2, 5))
    for k, type in ((0, "i32"), (1, "i32"), (5, "i16")):
        yield single(f"topk_v2_{k}", "TOPK_V2", [data, ints(k, type)], [like(data), result(type)])
    zeros = given([0.0, 1, -0.0, 1], "f32")
    yield single("unique_zeros", "UNIQUE", [zeros], [like(zeros), result("i64")], {"idx_out_type": "INT64"})
    yield single("where_none", "WHERE", [given([[0, 0]], "bool")], result("i64"))


def body_of(operator: str | None, type: str) -> Graph:
    old, update, combined = (result(type, shape=()) for _ in range(3))
    if operator is None:
        return Graph([], [old, update], [update])
    return Graph([Op(operator, [old, update], [combined])], [old, update])


def with_body(name: str, operator: str, inputs: Sequence[Tensor], options: dict[str, Any], body: str | None) -> Case:
    type = inputs[0].type
    return Case(name, [Graph([Op(operator, inputs, [result(type)], options)]), body_of(body, type)])


def window_cases(make: Operands) -> Iterator[Case]:
    data = make.input("f32", (3, 4, 2))
    starts = ints([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]], "i64")
    names = ("offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim", "slice_sizes")
    for name, indices, shape, *values in (
        ("blocks", starts, (2, 3, 2, 2), [2, 3], [0], [1, 0], 2, [1, 2, 2]),
        ("vectors_first", ints([[0, 2, 1], [3, 1, 0]]), (3, 2), [1], [0, 1], [0, 1], 0, [1, 1, 2]),
        ("middle_axis", ints([[3], [0]]), (3, 2, 2), [0, 2], [1], [1], 1, [3, 1, 2]),
    ):
        options = dict(zip(names, values, strict=True))
        yield single(
            f"stablehlo_gather_{name}", "STABLEHLO_GATHER", [data, indices], result("f32", shape=shape), options
        )

    scatter = {
        "update_window_dims": [2, 3],
        "inserted_window_dims": [0],
        "scatter_dims_to_operand_dims": [1, 0],
        "index_vector_dim": 2,
        "update_computation_subgraph_index": 1,
    }
    windows = {
        "window_dimensions": [2, 3],
        "window_strides": [2, 1],
        "base_dilations": [2, 1],
        "window_dilations": [1, 2],
        "padding": [1, 2, -1, 1],
        "body_subgraph_index": 1,
    }
    for type in ("f32", "i32"):
        operand, updates, image = alike(make, type, (3, 4, 2), (2, 3, 2, 2), (3, 6))
        initial = constant(1, type)
        for body in (None, "STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"):
            name = f"{(body or 'replace').removeprefix('STABLEHLO_').lower()}_{type}"
            yield with_body(f"stablehlo_scatter_{name}", "STABLEHLO_SCATTER", [operand, starts, updates], scatter, body)
            if body:
                yield with_body(f"stablehlo_window_{name}", "STABLEHLO_REDUCE_WINDOW", [image, initial], windows, body)

    geometry = [constant(values, "i64") for values in ([2, 2], [1, 2], [1, 2])]
    for function, kind in (("ADD", "f32"), ("MUL", "i64"), ("MINIMUM", "i8"), ("MAXIMUM", "f64"), ("ALL", "bool")):
        inputs = [make.input(kind, (3, 6)), constant(1, kind), *geometry]
        name = f"reduce_window_{function.lower()}"
        yield single(name, "REDUCE_WINDOW", inputs, result(kind), {"reduce_function": function})


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for family in (gather_cases, embedding_cases, scatter_cases, search_cases, window_cases):
        yield from family(Operands(rng))
