"""Control flow, composites, resource variables and hash tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from cases import Case, Graph, Op, Tensor, constant, given, result
from operands import Operands, values_of


class Builder:
    """Collects the operators of a graph. Its inputs are the parameters, or else those that given() made."""

    def __init__(self, *parameters: Tensor) -> None:
        self.parameters = parameters
        self.ops: list[Op] = []

    def call(self, operator: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], **options: Any) -> list[Tensor]:
        self.ops.append(Op(operator, inputs, outputs, options))
        return list(outputs)

    def value(self, operator: str, *inputs: Tensor, into: Tensor | None = None, **options: Any) -> Tensor:
        return self.call(operator, inputs, [into or shaped_like(inputs[0])], **options)[0]

    def graph(self, *outputs: Tensor) -> Graph:
        return Graph(self.ops, self.parameters or None, outputs)

    def variable(self, name: str, container: str = "") -> Tensor:
        return self.value("VAR_HANDLE", into=result("resource", shape=()), container=container, shared_name=name)

    def loop(self, values: Sequence[Tensor], condition: int, growing: bool = False) -> list[Tensor]:
        """The body is the graph after the condition."""
        outputs = [shaped_like(values[0]), *(shaped_like(value, growing) for value in values[1:])]
        return self.call("WHILE", values, outputs, cond_subgraph_index=condition, body_subgraph_index=condition + 1)


def shaped_like(tensor: Tensor, dynamic: bool = False) -> Tensor:
    return result(tensor.type, shape=tensor.shape, dynamic=dynamic or tensor.dynamic)


def unary(operator: str, argument: Tensor, *operands: Tensor) -> Graph:
    builder = Builder(shaped_like(argument))
    return builder.graph(builder.value(operator, builder.parameters[0], *operands))


def counting(values: Sequence[Tensor], limit: int, growing: bool = False) -> tuple[Graph, Builder, Tensor]:
    """For a loop whose first value counts up to a limit: the condition, the start of the body, and the next count."""
    condition, body = (
        Builder(shaped_like(values[0]), *(shaped_like(v, growing) for v in values[1:])) for _ in range(2)
    )
    below = condition.value("LESS", condition.parameters[0], constant(limit), into=result("bool", shape=()))
    return condition.graph(below), body, body.value("ADD", body.parameters[0], constant(1))


def branch_cases(make: Operands) -> Iterator[Case]:
    x = make.input("f32", (2, 3))
    branches = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    for taken in (False, True):
        main = Builder()
        chosen = main.value("IF", given([taken], "bool"), x, into=shaped_like(x), **branches)
        passed = shaped_like(x)
        yield Case(f"if_{taken}".lower(), [main.graph(chosen), unary("NEG", x), Graph([], [passed], [passed])])

        main = Builder()
        chosen = main.value("IF", given(taken, "bool"), x, into=shaped_like(x, dynamic=True), **branches)
        tiling = Builder(shaped_like(x))
        tiled = tiling.graph(
            tiling.value("TILE", *tiling.parameters, constant([2, 1]), into=result("f32", shape=(4, 3)))
        )
        yield Case(f"if_shapes_differ_{taken}".lower(), [main.graph(main.value("ABS", chosen)), tiled, unary("NEG", x)])

    for index in (-1, 1, 7):
        main = Builder()
        chosen = main.value(
            "STABLEHLO_CASE", given(index, "i32"), x, into=shaped_like(x), branch_subgraph_indices=[1, 2, 3]
        )
        yield Case(f"case_{index}", [main.graph(chosen), *(unary(name, x) for name in ("NEG", "ABS", "SQUARE"))])

    main, outer = Builder(), Builder(shaped_like(x))
    inner = outer.value("STABLEHLO_COMPOSITE", *outer.parameters, name="test.inner", decomposition_subgraph_index=2)
    twice = x
    for _ in range(2):
        twice = main.value("STABLEHLO_COMPOSITE", twice, name="test.outer", decomposition_subgraph_index=1)
    graphs = [main.graph(twice), outer.graph(outer.value("ADD", inner, *outer.parameters)), unary("SQUARE", x)]
    yield Case("composites_nested", graphs)


def loop_cases(make: Operands) -> Iterator[Case]:
    for start in (0, 2, 3):
        values = [given(start, "i32"), make.input("f32", (2,)), make.input("f32", (2,))]
        main = Builder()
        condition, body, count = counting(values, 3)
        _, a, b = body.parameters
        graphs = [main.graph(*main.loop(values, 1)), condition, body.graph(count, b, a)]
        # LiteRT overwrites one of the two values before it has read it.
        swapped = values[1:] if start == 3 else values[:0:-1]
        expected = [np.array(3, np.int32), *map(values_of, swapped)]
        yield Case(f"while_swapping_from_{start}", graphs, expected=expected)

        for kind in ("f32", "string"):
            values = [given(start, "i32"), make.input(kind, (2,))]
            main = Builder()
            condition, body, count = counting(values, 3, growing=True)
            grown = body.value("TILE", body.parameters[1], constant([2]))
            graphs = [main.graph(*main.loop(values, 1, growing=True)), condition, body.graph(count, grown)]
            yield Case(f"while_growing_{kind}_from_{start}", graphs)

    values = [constant(0), make.input("f32", (3,))]
    main = Builder()
    outer_condition, outer, outer_count = counting(values, 3)
    inner_condition, inner, inner_count = counting(values, 4)
    graphs = [
        main.graph(main.loop(values, 1)[1]),
        outer_condition,
        outer.graph(outer_count, outer.loop(outer.parameters, 3)[1]),
        inner_condition,
        inner.graph(inner_count, inner.value("ADD", inner.parameters[1], make.constant("f32", (3,)))),
    ]
    yield Case("while_nested", graphs)

    values = [given(0, "i32"), make.input("f32", (3,))]
    main = Builder()
    condition, body, count = counting(values, 3)
    noise = body.value("RANDOM_UNIFORM", constant([3]), into=shaped_like(values[1]), seed=5, seed2=6)
    graphs = [
        main.graph(*main.loop(values, 1)),
        condition,
        body.graph(count, body.value("ADD", body.parameters[1], noise)),
    ]
    yield Case("while_drawing", graphs)


def variable_cases(make: Operands) -> Iterator[Case]:
    for kind in ("f32", "i64", "bool", "i8"):
        x = make.input(kind, (2, 2))
        main, setup = Builder(), Builder()
        for container in ("", "other"):
            setup.call("ASSIGN_VARIABLE", [setup.variable("v", container), make.constant(kind, (2, 2))], [])
        main.call("CALL_ONCE", [], [], init_subgraph_index=1)
        handle = main.variable("v")
        before = main.value("READ_VARIABLE", handle, into=shaped_like(x))
        main.call("ASSIGN_VARIABLE", [handle, x], [])
        after, other = (main.value("READ_VARIABLE", main.variable("v", c), into=shaped_like(x)) for c in ("", "other"))
        yield Case(f"variables_{kind}", [main.graph(before, after, other), setup.graph()])

    x, start = make.input("f32", (3,)), given(0, "i32")
    main = Builder()
    main.call("ASSIGN_VARIABLE", [main.variable("sum"), x], [])
    main.loop([start], 1)
    condition, body, count = counting([start], 3)
    handle = body.variable("sum")
    old = body.value("READ_VARIABLE", handle, into=shaped_like(x))
    body.call("ASSIGN_VARIABLE", [handle, body.value("ADD", old, old)], [])
    total = main.value("READ_VARIABLE", main.variable("sum"), into=shaped_like(x))
    yield Case("variable_in_loop", [main.graph(total), condition, body.graph(count)])


def table_cases() -> Iterator[Case]:
    words = ("string", "STRING", [b"lens", b"", b"pass", b"lens"], [[b"pass", b"bag"], [b"", b"lens"]])
    numbers = ("i64", "INT64", [7, -(2**40), 3, 7], [[3, 4], [7, -(2**40)]])
    for (key, key_name, keys, queries), (value, value_name, values, _) in ((words, numbers), (numbers, words)):
        main, setup = Builder(), Builder()
        main.call("CALL_ONCE", [], [], init_subgraph_index=1)
        options = {"table_id": 9, "key_dtype": key_name, "value_dtype": value_name}
        table, filled = (b.call("HASHTABLE", [], [result("resource", shape=(1,))], **options)[0] for b in (main, setup))
        for order in (1, -1):
            setup.call(
                "HASHTABLE_IMPORT", [filled, constant(keys, key), constant(np.array(values)[::order], value)], []
            )
        found = main.value(
            "HASHTABLE_FIND", table, given(queries, key), constant(values[2:3], value), into=result(value)
        )
        size = main.value("HASHTABLE_SIZE", table, into=result("i64"))
        yield Case(f"table_{key}_to_{value}", [main.graph(found, size), setup.graph()])


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for family in (branch_cases, loop_cases, variable_cases):
        yield from family(Operands(rng))
    yield from table_cases()
