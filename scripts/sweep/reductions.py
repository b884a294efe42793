"""Pools, resizes, reductions, softmax and norms."""

import struct
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from cases import Case, Judge, constant, given, result, single
from operands import ACTIVATIONS, KINDS, QUANTIZED, UNSCALED, Operands, like, values_of

COMMON = ("f32", *QUANTIZED)
POOLS: dict[str, tuple[str, int, int, int, int]] = {
    "same": ("SAME", 3, 3, 2, 1),
    "valid": ("VALID", 2, 3, 2, 3),
    "global": ("VALID", 6, 7, 1, 1),
    "large_window": ("SAME", 9, 10, 4, 4),
}
REDUCERS = ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")
# LiteRT divides by the missing scales, or rounds every step to 16 bits.
MISJUDGED = {*product(("MEAN", "SUM", "SOFTMAX"), UNSCALED), ("SOFTMAX", "f16")}
AXES: dict[str, Any] = {"image": [1, 2], "last": -1, "repeated": [0, -4, 2], "all": [0, 1, 2, 3], "none": []}


def pool_cases(make: Operands) -> Iterator[Case]:
    for operator, kind in product(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), KINDS):
        for (label, geometry), activation in zip(POOLS.items(), ACTIVATIONS, strict=True):
            if kind in COMMON or label == "same":
                names = ("padding", "filter_height", "filter_width", "stride_h", "stride_w")
                options = dict(zip(names, geometry, strict=True)) | {"fused_activation_function": activation}
                x = make.input(kind, (2, 6, 7, 3))
                yield single(f"{operator.lower()}_{kind}_{label}", operator, [x], like(x), options, probe=True)


def resize_cases(make: Operands) -> Iterator[Case]:
    for operator, kind in product(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), KINDS):
        for mode, size in product(("plain", "align_corners", "half_pixel_centers"), ((7, 10), (1, 3))):
            if kind in COMMON or (mode, size) == ("plain", (7, 10)):
                x = make.input(kind, (2, 3, 5, 2))
                name = f"{operator.lower()}_{kind}_{mode}_{size[0]}x{size[1]}"
                options = {} if mode == "plain" else {mode: True}
                yield single(name, operator, [x, constant(size)], like(x), options, probe=True)
    operands = [make.input("f32", (1, 2, 2, 3)), given([3, 5], "i32")]
    yield single("resize_bilinear_computed_size", "RESIZE_BILINEAR", operands, result("f32", dynamic=True))


def reduction_cases(make: Operands) -> Iterator[Case]:
    def reduce(operator: str, kind: str, label: str, shape: Any, axes: Any) -> Case:
        x = make.input(kind, shape, 1.5 if operator == "REDUCE_PROD" else 4)
        y = like(x) if "_M" in operator else make.output(kind, 12 if operator == "SUM" else 2)
        options = {"keep_dims": bool(make.rng.integers(2))}
        # The reference kernel of 2.19 sums int8 as if it were uint8.
        judges = [Judge.DEFAULT] if (operator, kind) == ("SUM", "qi8") else list(Judge)
        name = f"{operator.lower()}_{kind}_{label}"
        return single(name, operator, [x, constant(axes)], y, options, probe=True, judges=judges)

    for operator, kind in product(REDUCERS, KINDS):
        if (operator, kind) not in MISJUDGED:
            yield reduce(operator, kind, "rows", (12, 3, 4), [1])
    for operator, kind, (label, axes) in product(("MEAN", "SUM", "REDUCE_MAX"), COMMON, AXES.items()):
        yield reduce(operator, kind, label, (2, 3, 3, 8), axes)
    for operator, kind in product(REDUCERS, ("f32", "i32", "bool")):
        yield reduce(operator, kind, "empty", (2, 0), [1])
        yield reduce(operator, kind, "scalar", (), [0])

    for operator, kind, (index, axis) in product(("ARG_MAX", "ARG_MIN"), KINDS, (("i32", -1), ("i64", 1))):
        x = make.input(kind, (3, 5, 4))
        values_of(x)[0] = values_of(x)[0, 0, 0]
        options = {"output_type": "INT32" if index == "i32" else "INT64"}
        operands = [x, constant([axis], index)]
        yield single(f"{operator.lower()}_{kind}_{index}", operator, operands, result(index), options, probe=True)
    for kind, exclusive, reverse in product(KINDS, (False, True), (False, True)):
        x = make.input(kind, (2, 4, 3))
        flags = {"exclusive": exclusive, "reverse": reverse}
        name = f"cumsum_{kind}_{exclusive:d}{reverse:d}"
        yield single(name, "CUMSUM", [x, constant(-1 if reverse else 1)], like(x), flags, probe=True)


def row_cases(make: Operands) -> Iterator[Case]:
    outputs: dict[str, dict[str, tuple[float, int]]] = {
        "SOFTMAX": {"qi8": (2**-8, -128), "qu8": (2**-8, 0), "qi16": (2**-15, 0)},
        "LOG_SOFTMAX": {"qi8": (2**-4, 127), "qu8": (2**-4, 255), "qi16": (2**-12, 0)},
        "L2_NORMALIZATION": {"qi8": (2**-7, 0), "qu8": (2**-7, 128), "qi16": (2**-15, 0)},
    }
    rows = (((30, 7), 4, 1.0), ((2, 2, 50), 40, 0.7), ((3, 1), 1, 1.0))
    for operator, kind, (shape, reach, beta) in product(outputs, KINDS, rows):
        if (operator, kind) not in MISJUDGED and (kind in COMMON or shape == rows[0][0]):
            y = make.output(kind)
            y.scale, y.zero_point = outputs[operator].get(kind, (None, 0))
            name = f"{operator.lower()}_{kind}_of_{shape[-1]}"
            options = {"beta": beta} if operator == "SOFTMAX" else {}
            yield single(name, operator, [make.input(kind, shape, reach)], y, options, probe=True)
    for kind in ("qi8", "qu8"):
        y = result("i16", scale=2**-16, zero_point=-32768)
        yield single(f"softmax_{kind}_to_qi16", "SOFTMAX", [make.input(kind, (20, 7))], y, {"beta": 1.0}, probe=True)
    # The sums of these pairs visit every piece of the table of reciprocals.
    pairs = given(np.arange(2000)[:, None] * [0, -16], "i16", scale=1e-4)
    yield single("softmax_qi16_of_pairs", "SOFTMAX", [pairs], result("i16", scale=2**-15), {"beta": 1.0})
    yield single("l2_normalization_of_zeros", "L2_NORMALIZATION", [given(np.diag([0, 1e-8]), "f32")], result("f32"))

    for radius, beta in ((0, 1.0), (2, 0.5), (20, 0.75)):
        operator = "LOCAL_RESPONSE_NORMALIZATION"
        options = {"radius": radius, "bias": 1.5, "alpha": 0.3, "beta": beta}
        x = make.input("f32", (1, 2, 2, 9))
        yield single(f"{operator.lower()}_{radius}", operator, [x], like(x), options, judges=[Judge.DEFAULT])


def circle_cases(make: Operands) -> Iterator[Case]:
    def by_formula(name: str, operator: str, inputs: Any, options: dict[str, Any], expected: np.ndarray) -> Case:
        return single(name, operator, inputs, result("f32"), options, circle=True, expected=[expected.astype("f4")])

    for channels in (1, 4):
        inputs = [make.input("f32", (2, 3, 5, 4)), *(make.constant("f32", (channels,)) for _ in range(2))]
        x, gamma, beta = map(values_of, inputs)
        y = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 0.01) * gamma + beta
        options = {"epsilon": 0.01, "fused_activation_function": "RELU6"}
        yield by_formula(f"instance_norm_{channels}", "INSTANCE_NORM", inputs, options, y.clip(0, 6))
        y = gamma * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01)
        yield by_formula(f"rms_norm_{channels}", "RMS_NORM", inputs[:2], {"epsilon": 0.01}, y)
    for positions in (1, 3):
        inputs = [make.input("f32", (2, 2, 3, 6)), *(make.input("f32", (1, 1, positions, 6)) for _ in range(2))]
        x, sines, cosines = map(values_of, inputs)
        halves = np.concatenate([-x[..., 3:], x[..., :3]], -1)
        neighbours = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
        for mode, turned in (("GPT_NEOX", halves), ("GPT_J", neighbours)):
            yield by_formula(
                f"rope_{mode.lower()}_{positions}", "ROPE", inputs, {"mode": mode}, x * cosines + turned * sines
            )


def mediapipe_cases(make: Operands) -> Iterator[Case]:
    """All with a window of 2 by 2 and a stride of 2, so that a reshape gives the windows."""
    options = struct.pack("<10i", 1, 2, 2, 2, 2, 0, 0, 0, 0, 0)

    def image(windows: np.ndarray) -> np.ndarray:
        return windows.reshape(2, 2, 3, -1, 2, 2).transpose(0, 1, 4, 2, 5, 3).reshape(2, 4, 6, -1).astype("f4")

    windows = values_of(make.input("f32", (2, 2, 3, 3, 4)))
    maxima, places = windows.max(-1), windows.argmax(-1)
    indices = places.astype("f4") + np.float32(0.1)
    x, results = given(image(windows), "f32"), [result("f32"), result("f32")]
    yield single(
        "max_pooling_with_argmax", "MaxPoolingWithArgmax2D", [x], results, {}, options, expected=[maxima, indices]
    )
    spread = image(maxima[..., None] * (places[..., None] == np.arange(4)))
    operands = [given(maxima, "f32"), given(indices, "f32")]
    yield single("max_unpooling", "MaxUnpooling2D", operands, result("f32"), {}, options, expected=[spread])

    operands = [make.input("f32", (2, 2, 3, 5)), make.constant("f32", (3, 2, 2, 5)), make.constant("f32", (3,))]
    data, weights, bias = map(values_of, operands)
    y = image(np.einsum("nhwi,oabi->nhwoab", data, weights)) + bias
    valid = struct.pack("<3i", 2, 2, 2)
    yield single("transpose_bias", "Convolution2DTransposeBias", operands, result("f32"), {}, valid, expected=[y])


def cases(rng: np.random.Generator) -> Iterator[Case]:
    make = Operands(rng)
    for family in (pool_cases, resize_cases, reduction_cases, row_cases, circle_cases, mediapipe_cases):
        yield from family(make)
