"""Convolutions and matrix products, with every kind of weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from cases import PACKED_BITS, Case, Graph, Judge, Op, Sparsity, Tensor, constant, draw, result, single
from operands import ACTIVATIONS, Operands, like, values_of


@dataclass(frozen=True)
class Scheme:
    """The kinds of a product's operands."""

    input: str
    weights: str
    bias: str
    per_channel: bool = False

    def __str__(self) -> str:
        return f"{self.input}_{self.weights}_{self.bias}" + ("_per_channel" if self.per_channel else "")


FLOAT = Scheme("f32", "f32", "f32")
UINT8 = Scheme("qu8", "qu8", "i32")
INT8 = Scheme("qi8", "i8", "i32", per_channel=True)
SCHEMES = [
    FLOAT,
    UINT8,
    Scheme("f32", "u8", "f32"),
    Scheme("qi16", "i16", "i64"),
    *(
        Scheme(input, weights, bias, per_channel)
        for input, bias in (("qi8", "i32"), ("qi16", "i64"), ("qi16", "i32"), ("f32", "f32"))
        for weights in ("i8", "i4", "i2")
        for per_channel in (False, True)
    ),
]
GEOMETRIES: dict[str, dict[str, Any]] = {
    "same": {"padding": "SAME", "stride_h": 1, "stride_w": 1},
    "strided": {"padding": "SAME", "stride_h": 2, "stride_w": 3},
    "valid": {"padding": "VALID", "stride_h": 2, "stride_w": 1},
    "dilated": {"padding": "SAME", "stride_h": 1, "stride_w": 2, "dilation_h_factor": 2, "dilation_w_factor": 3},
}


@dataclass
class Product:
    input: Tensor
    weights: Tensor
    bias: Tensor
    output: Tensor
    options: dict[str, Any]

    @staticmethod
    def of(make: Operands, scheme: Scheme, input: Sequence[int], weights: Sequence[int], axis: int = 0) -> "Product":
        channels = weights[axis]
        x, w = make.input(scheme.input, input), make.constant(scheme.weights, weights, 1)
        if w.scale is None and w.type[0] != "f":
            bits = PACKED_BITS.get(w.type, 8 * values_of(w).itemsize)
            w.scale = make.rng.uniform(0.7, 1.4, channels if scheme.per_channel else 1) / 2 ** (bits - 1)
            w.axis = axis if scheme.per_channel else 0
            # Symmetric weights leave out the least value, which LiteRT's vector code cannot negate.
            values_of(w)[abs(values_of(w).astype(int)) == 128] += 1
        bias = make.constant(scheme.bias, (channels,))
        if x.scale is not None:
            bias.scale = np.float32(np.asarray(x.scale)) * np.asarray(w.scale)
            values_of(bias)[...] = draw(make.rng, "f32", (channels,)) / bias.scale
        output = make.output(scheme.input, 3 * (values_of(w).size / channels) ** 0.5)
        narrow_sums = scheme.input == "qi16" and scheme.bias == "i32"
        return Product(x, w, bias, output, {"quantized_bias_type": "INT32"} if narrow_sums else {})

    def case(self, name: str, operator: str, options: dict[str, Any], biased: bool = True, **fields: Any) -> Case:
        inputs = [self.input, self.weights, self.bias if biased else None]
        own = {"depth_multiplier": 1} if operator == "DEPTHWISE_CONV_2D" else self.options
        if self.weights.type == "i2" and self.input.type != "f32":
            # The releases that have int2 no longer rescale as 2.19 does.
            widened = replace(self, weights=replace(self.weights, type="i8"), output=like(self.output))
            fields["twin"] = widened.case(name, operator, options, biased).graphs
        return single(name, operator, inputs, self.output, own | options, **fields)

    def transposed(self, name: str, operator: str, shape: Sequence[int], options: dict[str, Any], biased: bool) -> Case:
        inputs = [constant(shape), self.weights, self.input, *([self.bias] if biased else [])]
        return single(name, operator, inputs, self.output, self.options | options)


def is_judged(operator: str, scheme: Scheme) -> bool:
    """With any other weights LiteRT's convolutions run too, but read them as another type or overrun their scales."""
    if operator == "DEPTHWISE_CONV_2D" and scheme.input == "f32" and scheme != FLOAT:
        return scheme.weights == "i8" and scheme.per_channel
    if operator == "DEPTHWISE_CONV_2D" and (scheme.input, scheme.bias) == ("qi16", "i32"):
        return False
    if scheme.weights in ("i4", "u8"):
        return operator == "CONV_2D" or (operator, scheme.input) == ("DEPTHWISE_CONV_2D", "qi8")
    return scheme.weights in ("f32", "i8", "qu8")


def variants(make: Operands, operator: str) -> Iterator[tuple[str, Scheme, dict[str, Any]]]:
    """Every scheme once, and the common ones with every geometry and activation."""
    for scheme in SCHEMES:
        if is_judged(operator, scheme):
            yield str(scheme), scheme, GEOMETRIES["strided"]
    for scheme in (FLOAT, UINT8, INT8):
        for (label, geometry), activation in zip(GEOMETRIES.items(), make.rng.permutation(ACTIVATIONS), strict=True):
            yield f"{scheme}_{label}", scheme, geometry | {"fused_activation_function": activation}


def convolution_cases(make: Operands) -> Iterator[Case]:
    for name, scheme, options in variants(make, "CONV_2D"):
        yield Product.of(make, scheme, (2, 7, 8, 3), (6, 3, 2, 3)).case(f"conv_{name}", "CONV_2D", options)
    for name, scheme, options in variants(make, "DEPTHWISE_CONV_2D"):
        depthwise = Product.of(make, scheme, (2, 7, 8, 3), (1, 3, 2, 6), axis=3)
        yield depthwise.case(f"depthwise_{name}", "DEPTHWISE_CONV_2D", options | {"depth_multiplier": 2})
    for name, scheme, options in variants(make, "TRANSPOSE_CONV"):
        if "dilation_h_factor" not in options:
            extents = np.array([3, 4]) * [options["stride_h"], options["stride_w"]] + (options["padding"] == "VALID")
            transposed = Product.of(make, scheme, (2, 3, 4, 5), (4, 3, 2, 5))
            yield transposed.transposed(f"transposed_{name}", "TRANSPOSE_CONV", [2, *extents, 4], options, True)

    same = GEOMETRIES["same"]
    for scheme in (FLOAT, UINT8, INT8, Scheme("qi16", "i8", "i64", True), Scheme("f32", "i8", "f32", True)):
        yield Product.of(make, scheme, (1, 5, 5, 6), (9, 2, 2, 2)).case(f"conv_{scheme}_grouped", "CONV_2D", same)
        yield Product.of(make, scheme, (1, 3, 3, 21), (19, 1, 1, 21)).case(f"conv_{scheme}_pointwise", "CONV_2D", same)
        yield Product.of(make, scheme, (1, 2, 1, 2), (3, 5, 4, 2)).case(f"conv_{scheme}_large_window", "CONV_2D", same)
        unbiased = Product.of(make, scheme, (1, 4, 4, 2), (3, 3, 3, 2))
        values_of(unbiased.bias)[...] = 0
        twin = replace(unbiased, output=like(unbiased.output)).case("", "CONV_2D", same).graphs
        yield unbiased.case(f"conv_{scheme}_unbiased", "CONV_2D", same, biased=False, twin=twin)
        wide = Product.of(make, scheme, (1, 4, 5, 19), (1, 3, 3, 19), axis=3)
        yield wide.case(f"depthwise_{scheme}_wide", "DEPTHWISE_CONV_2D", same)
        odd = Product.of(make, scheme, (1, 3, 3, 2), (3, 4, 2, 2))
        yield odd.transposed(f"transposed_{scheme}_odd", "TRANSPOSE_CONV", [1, 5, 7, 3], GEOMETRIES["strided"], False)
    tanh = same | {"fused_activation_function": "TANH"}
    yield Product.of(make, FLOAT, (1, 3, 3, 2), (2, 2, 2, 2)).case("conv_fused_tanh", "CONV_2D", tanh)

    for (label, geometry), activation in zip(GEOMETRIES.items(), ACTIVATIONS, strict=True):
        options = geometry | {"stride_d": 2, "dilation_d_factor": 1 + (label == "dilated")}
        options["fused_activation_function"] = activation
        volume = Product.of(make, FLOAT, (2, 4, 5, 4, 2), (2, 3, 2, 2, 3), axis=4)
        yield volume.case(f"conv_3d_{label}", "CONV_3D", options)
        extents = np.array([2, 3, 2]) * [2, options["stride_h"], options["stride_w"]] + (label == "valid")
        volume = Product.of(make, FLOAT, (2, 2, 3, 2, 2), (2, 3, 2, 3, 2), axis=3)
        name = f"conv_3d_transposed_{label}"
        yield volume.transposed(name, "CONV_3D_TRANSPOSE", [2, *extents, 3], options, label != "same")


def sparse(rng: np.random.Generator, weights: Tensor, block: int) -> Tensor:
    """Keeps about half of the blocks, which are 1 by `block`."""
    blocks = values_of(weights).reshape(len(values_of(weights)), -1, block)
    kept = rng.random(blocks.shape[:2]) < 0.5
    columns = ([0, *np.cumsum(kept.sum(axis=1)).tolist()], np.nonzero(kept)[1].tolist())
    sparsity = Sparsity([0, 1, 2], [1], [len(blocks), columns, block])
    if block == 1:
        sparsity = Sparsity([0, 1], [], [len(blocks), columns])
    return replace(weights, values=blocks[kept], sparsity=sparsity)


def fully_connected_cases(make: Operands) -> Iterator[Case]:
    def dense(scheme: Scheme, input: Sequence[int] = (9, 32), units: int = 12) -> Product:
        return Product.of(make, scheme, input, (units, 32))

    fc = "FULLY_CONNECTED"
    for scheme in SCHEMES:
        yield dense(scheme).case(f"fc_{scheme}", fc, {})
        options: dict[str, Any] = {"keep_num_dims": True, "fused_activation_function": make.rng.choice(ACTIVATIONS)}
        options["asymmetric_quantize_inputs"] = True
        yield dense(scheme, (2, 3, 32)).case(f"fc_{scheme}_unbiased", fc, options, biased=False)
    for scheme in (FLOAT, UINT8, INT8):
        yield dense(scheme, (2, 4, 4, 4)).case(f"fc_{scheme}_flattening", fc, {})
        computed = dense(scheme)
        computed.weights.constant = False
        yield computed.case(f"fc_{scheme}_computed_weights", fc, {})
    for activation in ("TANH", "SIGN_BIT"):
        options = {"fused_activation_function": activation}
        yield dense(Scheme("f32", "i8", "f32")).case(f"fc_hybrid_fused_{activation.lower()}", fc, options)
    # Every pixel of a picture that is scaled to [-1, 1] falls midway between two steps.
    picture = dense(Scheme("f32", "i8", "f32"))
    values_of(picture.input)[...] = make.rng.integers(0, 256, (9, 32)) / 127.5 - 1
    values_of(picture.input)[:, :2] = -1, 1
    yield picture.case("fc_hybrid_ties", fc, {"asymmetric_quantize_inputs": True})
    yield dense(Scheme("qi8", "qi8", "i32")).case("fc_weights_with_zero_point", fc, {})
    yield replace(dense(UINT8), output=make.output("qi16", 20)).case("fc_qu8_to_qi16", fc, {})

    shuffled = dense(UINT8, (4, 32))
    shuffled.input.zero_point = shuffled.weights.zero_point = 128
    values_of(shuffled.weights)[values_of(shuffled.weights) == 128] = 0
    results = [make.output("qi16", 20), result("u8", shape=(4, 32))]
    op = Op(fc, [shuffled.input, shuffled.weights, shuffled.bias], results, {"weights_format": "SHUFFLED4x16INT8"})
    yield Case("fc_shuffled_4x16", [Graph([op], outputs=results[:1])])

    for scheme, block in ((FLOAT, 1), (FLOAT, 4), (Scheme("f32", "i8", "f32"), 16), (Scheme("qi8", "i8", "i32"), 16)):
        pruned = dense(scheme)
        pruned.weights = sparse(make.rng, pruned.weights, block)
        yield pruned.case(f"fc_{scheme}_sparse_{block}", fc, {}, judges=[Judge.DEFAULT])
    for block in (32, 64):
        blockwise = Product.of(make, Scheme("f32", "i4", "f32"), (3, 128), (8, 128))
        scales = constant(make.rng.uniform(0.05, 0.2, (8, 128 // block)), "f16")
        blockwise.weights = replace(blockwise.weights, scale=None, block_scales=scales, block_size=block)
        yield blockwise.case(f"fc_i4_blocks_of_{block}", fc, {}, judges=[Judge.NEWEST_DEFAULT])


def batch_matmul_cases(make: Operands) -> Iterator[Case]:
    def multiply(scheme: Scheme, label: str, lhs: Sequence[int], rhs: Sequence[int], **options: bool) -> Case:
        adj_x, adj_y = options.get("adj_x", False), options.get("adj_y", False)
        shapes = (*lhs, *((7, 5) if adj_x else (5, 7))), (*rhs, *((6, 7) if adj_y else (7, 6)))
        operands = Product.of(make, scheme, *shapes, axis=len(rhs) + (not adj_y))
        operands.weights.constant = operands.weights.type != operands.input.type
        output = result("i32", scale=1.0) if label == "sums" else make.output(scheme.input, 12)
        inputs = [operands.input, operands.weights]
        return single(f"batch_matmul_{scheme}_{label}", "BATCH_MATMUL", inputs, output, options)

    int8, hybrid = Scheme("qi8", "qi8", "i32"), Scheme("f32", "i8", "f32")
    for scheme in (FLOAT, int8, hybrid, Scheme("qi16", "qi16", "i64")):
        for adj_x, adj_y in product((False, True), repeat=2):
            yield multiply(scheme, f"adjoint_{adj_x:d}{adj_y:d}", (2, 1), (3,), adj_x=adj_x, adj_y=adj_y)
        yield multiply(scheme, "matrices", (), ())
        if scheme != hybrid:  # LiteRT mixes up the scales of rows when the input has two batch axes.
            yield multiply(scheme, "rank5", (2, 1, 2), (1, 2, 2))
    for scheme in (Scheme("qi16", "i8", "i64"), replace(hybrid, per_channel=True)):
        yield multiply(scheme, "batched", (2,), ())
    yield multiply(hybrid, "asymmetric", (2,), (), asymmetric_quantize_inputs=True)
    yield multiply(int8, "sums", (2,), (2,))
    yield multiply(FLOAT, "rank5_adjoint", (2, 1, 2), (1, 2, 2), adj_x=True, adj_y=True)

    # LiteRT's BATCH_MATMUL takes per-channel scales for zero.
    for scheme in (INT8, Scheme("qi16", "i8", "i64", True)):
        dense = Product.of(make, scheme, (5, 7), (6, 7))
        twin = replace(dense, output=like(dense.output)).case("", "FULLY_CONNECTED", {}, biased=False).graphs
        columns = replace(dense.weights, shape=(7, 6), values=values_of(dense.weights).T, axis=1)
        yield single(f"batch_matmul_{scheme}", "BATCH_MATMUL", [dense.input, columns], dense.output, twin=twin)


def circle_cases(make: Operands) -> Iterator[Case]:
    plain = Product.of(make, FLOAT, (3, 5), (32, 5))
    shuffled = replace(plain.weights, values=values_of(plain.weights).reshape(2, 16, 5).transpose(0, 2, 1))
    twin = replace(plain, output=like(plain.output)).case("", "FULLY_CONNECTED", {}).graphs
    options = {"weights_format": "SHUFFLED16x1FLOAT32"}
    yield replace(plain, weights=shuffled).case("fc_shuffled_16x1", "FULLY_CONNECTED", options, twin=twin, circle=True)

    def unsigned(tensor: Tensor) -> Tensor:
        values = None if tensor.values is None else (tensor.values.astype(int) + 128).astype(np.uint8)
        return replace(tensor, type="u8", values=values, zero_point=np.asarray(tensor.zero_point) + 128)

    def requantizing(source: Tensor, target: Tensor) -> Op:
        return Op("QUANTIZE", [source], [target])

    same = GEOMETRIES["same"]
    for operator, shape, axis in (("CONV_2D", (4, 3, 3, 3), 0), ("DEPTHWISE_CONV_2D", (1, 3, 3, 3), 3)):
        signed = Product.of(make, INT8, (1, 5, 5, 3), shape, axis)
        u8 = replace(
            signed, input=unsigned(signed.input), weights=unsigned(signed.weights), output=unsigned(signed.output)
        )
        x = like(signed.input)
        convolution = Op(operator, [x, signed.weights, signed.bias], [signed.output], same)
        twin = [Graph([requantizing(u8.input, x), convolution, requantizing(signed.output, like(u8.output))])]
        yield u8.case(f"{operator.lower()}_u8_per_channel", operator, same, twin=twin, circle=True)

        narrow = Product.of(make, Scheme("qi16", "i8", "i64", True), (1, 5, 5, 3), shape, axis)
        weights = replace(narrow.weights, type="i16", values=values_of(narrow.weights).astype(np.int16))
        twin = replace(narrow, output=like(narrow.output)).case("", operator, same).graphs
        yield replace(narrow, weights=weights).case(
            f"{operator.lower()}_i16_weights", operator, same, twin=twin, circle=True
        )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    make = Operands(rng)
    yield from convolution_cases(make)
    yield from fully_connected_cases(make)
    yield from batch_matmul_cases(make)
    yield from circle_cases(make)
