"""Unary and binary operators and conversions. Every operator is tried with every type, and LiteRT picks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from cases import Case, Graph, Op, Tensor, constant, draw, given, result, single
from operands import ACTIVATIONS, KINDS, QUANTIZED, UNSCALED, Operands, like, nonzero, positive, type_of, values_of

# With the magnitude of their results on [-4, 4].
UNARY = {
    "ABS": 4, "CEIL": 4, "COS": 1, "ELU": 3, "EXP": 40, "FLOOR": 4, "GELU": 4, "HARD_SWISH": 4, "LEAKY_RELU": 4,
    "LOG": 4, "LOGICAL_NOT": 1, "LOGISTIC": 1, "NEG": 4, "RELU": 3, "RELU6": 6, "RELU_0_TO_1": 2, "RELU_N1_TO_1": 2,
    "ROUND": 4, "RSQRT": 4, "SIGN": 1, "SIN": 1, "SQRT": 2, "SQUARE": 16, "TANH": 1,
}  # fmt: skip
BINARY = {
    "ADD": 6, "ATAN2": 3, "BITWISE_XOR": 4, "DIV": 8, "FLOOR_DIV": 4, "FLOOR_MOD": 4, "LOGICAL_AND": 1, "LOGICAL_OR": 1,
    "MAXIMUM": 4, "MINIMUM": 4, "MUL": 12, "POW": 16, "PRELU": 8, "RIGHT_SHIFT": 4, "SQUARED_DIFFERENCE": 40, "SUB": 6,
    "STABLEHLO_ADD": 6, "STABLEHLO_AND": 4, "STABLEHLO_MAXIMUM": 4, "STABLEHLO_MINIMUM": 4, "STABLEHLO_MULTIPLY": 12,
    "STABLEHLO_SHIFT_LEFT": 4,
}  # fmt: skip
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
BROADCASTS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "scalars": ((), ()),
    "left_scalar": ((), (3, 5)),
    "channels": ((2, 3, 4, 5), (5,)),
    "both": ((3, 1, 4), (2, 1, 5, 1)),
    "rank6": ((2, 1, 3, 1, 2, 2), (1, 2, 3, 2, 1, 2)),
    "empty": ((0, 3), (1, 3)),
}
UNIT_OUTPUTS = {
    "LOGISTIC": {"qi8": (2**-8, -128), "qu8": (2**-8, 0), "qi16": (2**-15, 0)},
    "TANH": {"qi8": (2**-7, 0), "qu8": (2**-7, 128), "qi16": (2**-15, 0)},
}
# LiteRT runs these, but its answers mean nothing.
MISJUDGED = {
    # It divides by the missing scales.
    *product(("ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "PRELU", "RSQRT", "TANH", "DIV"), UNSCALED),
    *product(("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"), UNSCALED),
    *product(("MUL",), ("i8", "u8")),
    # Only the newest release has these. It ignores the scales, finds equal values unequal, or rounds every step.
    *product(("NEG",), QUANTIZED),
    *product(("NOT_EQUAL",), ("i16", "qi16")),
    ("GELU", "f16"),
}
SPECIAL_FLOATS = np.array([0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1e-30, 100, -100, np.inf, -np.inf, np.nan])


def unary(make: Operands, operator: str, kind: str, label: str = "", reach: float = 4, **options: Any) -> Case:
    x = make.input(kind, (4, 64) if kind in QUANTIZED else (2, 9), reach)
    if kind in ("qi8", "qu8"):
        values_of(x).flat[:] = np.arange(256)
    if operator in ("LOG", "RSQRT", "SQRT"):
        positive(x)
    y = make.output(kind, UNARY[operator])
    y.scale, y.zero_point = UNIT_OUTPUTS.get(operator, {}).get(kind, (y.scale, y.zero_point))
    return single(f"{operator.lower()}_{kind}{label}", operator, [x], y, options, probe=True)


def unary_cases(make: Operands) -> Iterator[Case]:
    for operator, kind in product(UNARY, KINDS):
        options: dict[str, Any] = {"alpha": 0.3} if operator == "LEAKY_RELU" else {}
        if (operator, kind) not in MISJUDGED:
            yield unary(make, operator, kind, **options)
    for kind in ("f32", *QUANTIZED):
        yield unary(make, "GELU", kind, "_approximate", approximate=True)
        yield unary(make, "LEAKY_RELU", kind, "_negative", alpha=-1.5)
        for operator, reach in product(("HARD_SWISH", "LOGISTIC", "TANH", "RELU6"), (0.5, 30)):
            yield unary(make, operator, kind, f"_reach{reach}", reach)
    for operator, scale in product(UNIT_OUTPUTS, (2**-12, 2**-11, 8 / 32767)):
        x = make.input("qi16", (200,), scale=scale)
        yield single(f"{operator.lower()}_qi16_scale{scale:.8f}", operator, [x], result("i16", scale=2**-15))
    for operator in ("ABS", "CEIL", "FLOOR", "LOGISTIC", "NEG", "RELU", "ROUND", "RSQRT", "SIGN", "TANH"):
        yield single(f"{operator.lower()}_special", operator, [given(SPECIAL_FLOATS, "f32")], result("f32"))
    for operator, (whole, part) in product(("REAL", "IMAG", "COMPLEX_ABS"), (("c64", "f32"), ("c128", "f64"))):
        yield single(f"{operator.lower()}_{whole}", operator, [make.input(whole, (2, 3))], result(part))


def binary(make: Operands, operator: str, kind: str, label: str, shapes: Any, **options: Any) -> Case:
    lhs, rhs = (make.input(kind, shape) for shape in shapes)
    y = result("bool") if operator in COMPARISONS else make.output(kind, BINARY[operator])
    if "DIV" in operator or "MOD" in operator:
        if kind in ("i16", "i32", "i64"):
            values_of(rhs)[...] //= 300
        nonzero(rhs)
        if operator == "DIV" and kind in QUANTIZED:
            # For a small dividend LiteRT shifts by more than 31 bits, which is undefined.
            values_of(lhs)[abs(values_of(lhs).astype(int) - lhs.zero_point) < 16] = np.asarray(lhs.zero_point) + 16
    elif operator == "PRELU" and kind == "qi16":
        rhs = make.input("qi8", shapes[1], 1)
    elif operator == "POW" and kind == "i32":
        lhs.values, rhs.values = values_of(lhs) % 19 - 9, values_of(rhs) % 9
    elif operator == "POW":
        positive(lhs)
    elif "SHIFT" in operator and kind[0] in "iuq":
        values_of(rhs)[...] %= 8
    elif operator in ("MAXIMUM", "MINIMUM"):
        rhs, y = replace(rhs, scale=lhs.scale, zero_point=lhs.zero_point), like(lhs)
    elif operator in COMPARISONS and shapes[0] == shapes[1]:
        values_of(rhs).flat[::3] = values_of(lhs).flat[::3]
    return single(f"{operator.lower()}_{kind}{label}", operator, [lhs, rhs], y, options, probe=True)


def binary_cases(make: Operands) -> Iterator[Case]:
    for operator, kind in product([*BINARY, *COMPARISONS], KINDS):
        shape = (4, 48) if kind in QUANTIZED else (2, 9)
        if (operator, kind) not in MISJUDGED:
            yield binary(make, operator, kind, "", (shape, shape))
    for operator, kind, (label, shapes) in product(("ADD", "MUL", "SUB"), ("f32", "qi8"), BROADCASTS.items()):
        yield binary(make, operator, kind, f"_{label}", shapes)
    for operator, kind in product(
        ("ADD", "DIV", "FLOOR_MOD", "LESS", "MAXIMUM", "MUL", "POW", "PRELU", "SQUARED_DIFFERENCE", "SUB"),
        ("f32", "i32", "qu8", "qi16"),
    ):
        yield binary(make, operator, kind, "_broadcast", BROADCASTS["channels" if operator == "PRELU" else "both"])
    for operator, kind in product(("ADD", "SUB", "MUL", "DIV"), ("f32", "i16", "i32", "i64", *QUANTIZED)):
        for fused in (*ACTIVATIONS[1:], "TANH") if kind == "f32" else (make.rng.choice(ACTIVATIONS[1:]),):
            if (operator, kind) not in MISJUDGED:
                yield binary(make, operator, kind, f"_{fused.lower()}", [(40,)] * 2, fused_activation_function=fused)

    for operator, shifts, finer in product(("ADD", "SUB"), (True, False), (0, 1)):
        operands = [make.input("qi16", (64,), scale=2**-13 if slot == finer else 2**-10) for slot in (0, 1)]
        name = f"{operator.lower()}_qi16_powers_of_two_{shifts}_{finer}"
        yield single(name, operator, operands, result("i16", scale=2**-10), {"pot_scale_int16": shifts})
    for kind in ("qi8", "qu8"):
        factors = [make.input("qi16", (64,), scale=2**-15) for _ in range(2)]
        yield single(f"mul_qi16_to_{kind}", "MUL", factors, make.output(kind, scale=2**-7))
    for operator in ("EQUAL", "NOT_EQUAL"):
        yield binary(make, operator, "string", "", ((4, 5), (5,)))
    for operator in ("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "NOT_EQUAL", "LESS_EQUAL"):
        pairs = [given(values, "f32") for values in np.meshgrid(SPECIAL_FLOATS, SPECIAL_FLOATS)]
        yield single(f"{operator.lower()}_special", operator, pairs, result("bool" if "EQUAL" in operator else "f32"))
    operands = [make.input("i32", (5,)), given([-1, 0, 31, 32, 100], "i32")]
    yield single("right_shift_out_of_range", "RIGHT_SHIFT", operands, result("i32"))
    for kind in KINDS:
        terms = [make.input(kind, (2, 5)) for _ in range(3)]
        yield single(f"add_n_{kind}", "ADD_N", terms, like(terms[0]), probe=True)


def castable(make: Operands, source: str, target: str) -> Tensor:
    """Values that the target can hold, since LiteRT leaves the cast of any other float undefined."""
    x = make.input(source, (9,))
    values_of(x)[0] = 0
    return given(abs(values_of(x)), source) if source[0] in "fc" and target[0] == "u" else x


def conversion_cases(make: Operands) -> Iterator[Case]:
    plain = [kind for kind in KINDS if kind not in QUANTIZED]
    for source, target in product(plain, plain):
        yield single(f"cast_{source}_to_{target}", "CAST", [castable(make, source, target)], result(target), probe=True)
    for source in ("i4", "i2", "u4", "bf16"):
        yield single(f"cast_{source}_to_f32", "CAST", [make.constant(source, (3, 3))], result("f32"), probe=True)
    for via in ("f16", "bf16"):
        x, narrow = given(make.rng.normal(size=20) * 100, "f32"), result(via, shape=(20,))
        yield Case(f"cast_through_{via}", [Graph([Op("CAST", [x], [narrow]), Op("CAST", [narrow], [result("f32")])])])

    for kind in QUANTIZED:
        ties = given(np.arange(-200, 200) / 8, "f32")
        yield single(f"quantize_{kind}", "QUANTIZE", [make.input("f32", (200,))], make.output(kind, 3))
        yield single(f"quantize_{kind}_ties", "QUANTIZE", [ties], make.output(kind, scale=0.25))
        yield single(f"dequantize_{kind}", "DEQUANTIZE", [make.input(kind, (50,))], result("f32"))
        channels: dict[str, Any] = {
            "scale": [0.03, 0.05, 0.02],
            "zero_point": [0, 0, 0] if kind == "qi16" else [3, 0, 90],
        }
        y = make.output(kind, axis=1, shape=(4, 3, 5), **channels)
        yield single(f"quantize_{kind}_per_channel", "QUANTIZE", [make.input("f32", (4, 3, 5))], y, probe=True)
        x = make.input(kind, (4, 3, 5), axis=1, **channels)
        yield single(f"dequantize_{kind}_per_channel", "DEQUANTIZE", [x], result("f32"), probe=True)
    for source, target, reach in product((*QUANTIZED, "i32"), (*QUANTIZED, "i32"), (2, 7)):
        x = make.input(source, (200,), **({"scale": 1e-4} if source == "i32" else {}))
        y = make.output(target, reach, **({"scale": reach * 1e-5} if target == "i32" else {}))
        yield single(f"quantize_{type_of(source)}_to_{type_of(target)}_{reach}", "QUANTIZE", [x], y, probe=True)
    yield single("dequantize_f16", "DEQUANTIZE", [make.constant("f16", (3, 4))], result("f32"))
    for type, scale in product(("i4", "i2", "u4"), ([0.5], [0.5, 0.1, 0.3])):
        packed = constant(draw(make.rng, type, (3, 5)), type, scale=scale)
        yield single(f"dequantize_{type}_{len(scale)}_scales", "DEQUANTIZE", [packed], result("f32"), probe=True)
    for low, high, bits in ((-3.1, 2.9, 8), (0.5, 3.0, 4), (-2.0, -1.0, 16)):
        options = {"min": low, "max": high, "num_bits": bits}
        yield single(f"fake_quant_{bits}", "FAKE_QUANT", [make.input("f32", (40,))], result("f32"), options)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    make = Operands(rng)
    yield from unary_cases(make)
    yield from binary_cases(make)
    yield from conversion_cases(make)
