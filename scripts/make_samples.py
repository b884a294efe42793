#!/usr/bin/env python3
"""Train the sample classifier on synthetic shapes and write resources/samples/ (needs tensorflow-cpu 2.19).

The files are written through the schema, not the converter, so that their tensors have short names and one of them
can keep everything that a converter would optimise away.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.optimize.calibrator import Calibrator

SAMPLES = Path(__file__).resolve().parent.parent / "resources" / "samples"
SIDE = 48
PRUNED_SHARE = 0.75

# Each gives a distance that is below 1 inside the shape.
SHAPES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "circle": np.hypot,
    "square": lambda x, y: np.maximum(abs(x), abs(y)) * 1.25,
    "triangle": lambda x, y: np.maximum(abs(x) * 3**0.5 - y, 2 * y) * 0.9,
    "cross": lambda x, y: np.maximum(np.maximum(abs(x), abs(y)), 3.5 * np.minimum(abs(x), abs(y))),
    "ring": lambda x, y: abs(np.hypot(x, y) - 0.8) * 5,
}


@dataclass(frozen=True)
class Stage:
    """A convolution, its batch norm and its activation."""

    name: str
    channels: int | None  # None makes it depthwise.
    window: int
    stride: int
    activation: str | None
    stored_as: str = "float32"  # How the unoptimised file keeps its weights.


TRUNK = [
    Stage("stem", 16, 3, 2, "relu6", "float16"),
    Stage("down", None, 3, 2, "relu6"),
    Stage("mix", 24, 1, 1, None),
]
RESIDUAL = [
    Stage("expand", 72, 1, 1, "relu6", "float16"),
    Stage("spatial", None, 3, 1, "relu6"),
    Stage("project", 24, 1, 1, None),
]
HEAD = Stage("head", 48, 3, 2, "relu", "sparse")


def draw(shape: str, centre: Sequence[float], radius: float, angle: float, ink: Any, paper: Any) -> np.ndarray:
    """An RGB picture with values in [0, 1]."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    points = ((columns - centre[0]) + 1j * (rows - centre[1])) * np.exp(1j * angle) / radius
    cover = np.clip((1 - SHAPES[shape](points.real, points.imag)) * radius / 2 + 0.5, 0, 1)[..., None]
    return cover * np.asarray(ink) + (1 - cover) * np.asarray(paper)


def examples(count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pictures scaled to [-1, 1], and their labels."""
    labels = random.integers(len(SHAPES), size=count)
    pictures = []
    for label in labels:
        radius = random.uniform(0.22, 0.4) * SIDE
        paper = random.uniform(size=3)
        ink = (paper + random.uniform(0.25, 0.75, 3)) % 1
        centre = random.uniform(radius, SIDE - radius, 2).tolist()
        picture = draw(list(SHAPES)[label], centre, radius, random.uniform(0, 2 * np.pi), ink, paper)
        pictures.append(np.clip(picture + random.normal(0, random.uniform(0, 0.04), picture.shape), 0, 1))
    return np.array(pictures, np.float32) * 2 - 1, labels


class KeepLargest(keras.constraints.Constraint):
    def __call__(self, weights: tf.Tensor) -> tf.Tensor:
        magnitudes = tf.sort(tf.reshape(abs(weights), [-1]))
        return tf.where(abs(weights) < magnitudes[int(magnitudes.shape[0] * PRUNED_SHARE)], 0.0, weights)


def train(pictures: np.ndarray, labels: np.ndarray) -> keras.Model:
    def apply(x: keras.KerasTensor, stages: Sequence[Stage]) -> keras.KerasTensor:
        for stage in stages:
            common = {"strides": stage.stride, "padding": "same", "use_bias": False, "name": stage.name}
            if stage.channels is None:
                x = layers.DepthwiseConv2D(stage.window, **common)(x)
            else:
                pruning = KeepLargest() if stage.stored_as == "sparse" else None
                x = layers.Conv2D(stage.channels, stage.window, kernel_constraint=pruning, **common)(x)
            x = layers.Activation(stage.activation)(layers.BatchNormalization(momentum=0.9, name=f"{stage.name}_bn")(x))
        return x

    image = keras.Input((SIDE, SIDE, 3))
    trunk = apply(image, TRUNK)
    pooled = layers.GlobalAveragePooling2D()(apply(trunk + apply(trunk, RESIDUAL), [HEAD]))
    network = keras.Model(image, layers.Dense(len(SHAPES), activation="softmax", name="logits")(pooled))

    epochs, batch = 8, 32
    rate = keras.optimizers.schedules.CosineDecay(1e-2, epochs * len(labels) // batch)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    network.fit(pictures, labels, batch_size=batch, epochs=epochs, verbose=0)

    # Every file then holds the same weights, whichever way it stores them.
    for stage in TRUNK + RESIDUAL:
        if stage.stored_as == "float16":
            kernel = network.get_layer(stage.name).kernel
            kernel.assign(kernel.numpy().astype(np.float16).astype(np.float32))
    return network


def table(kind: str, **fields: Any) -> Any:
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def serialise(model: schema.ModelT, identifier: bytes = b"TFL3") -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


class GraphWriter:
    """Collects the tensors and operators of a model with one subgraph. Tensors are known by their indices."""

    def __init__(self) -> None:
        self.tensors: list[schema.TensorT] = []
        self.buffers = [table("Buffer")]
        self.codes: list[int] = []
        self.operators: list[schema.OperatorT] = []

    def tensor(self, name: str, shape: Sequence[int], **fields: Any) -> int:
        self.tensors.append(table("Tensor", name=name, shape=list(shape), hasRank=True, **fields))
        return len(self.tensors) - 1

    def shape(self, tensor: int) -> list[int]:
        return list(self.tensors[tensor].shape)

    def constant(self, name: str, values: np.ndarray) -> int:
        self.buffers.append(table("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        element = getattr(schema.TensorType, values.dtype.name.upper())
        return self.tensor(name, values.shape, type=element, buffer=len(self.buffers) - 1)

    def integers(self, name: str, values: Sequence[Any]) -> int:
        return self.constant(name, np.array(values, np.int32))

    def sparse(self, name: str, values: np.ndarray) -> int:
        """Keeps only what is not zero along the last axis."""
        kept = values.reshape(-1, values.shape[-1]) != 0
        levels = [table("DimensionMetadata", denseSize=extent) for extent in values.shape[:-1]]
        levels.append(
            table(
                "DimensionMetadata",
                format=schema.DimensionType.SPARSE_CSR,
                arraySegmentsType=schema.SparseIndexVector.Uint16Vector,
                arraySegments=table("Uint16Vector", values=[0, *np.cumsum(kept.sum(1)).tolist()]),
                arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
                arrayIndices=table("Uint8Vector", values=kept.nonzero()[1].tolist()),
            )
        )
        index = self.constant(name, values[values != 0])
        self.tensors[index].shape = list(values.shape)
        order = list(range(values.ndim))
        self.tensors[index].sparsity = table("SparsityParameters", traversalOrder=order, dimMetadata=levels)
        return index

    def apply(
        self, operator: str, name: str, inputs: list[int], shape: Sequence[int] = (), options: str = "", **fields: Any
    ) -> int:
        """Adds an operator, whose result has the shape of its first input unless one is given."""
        code = getattr(schema.BuiltinOperator, operator)
        if code not in self.codes:
            self.codes.append(code)
        result = self.tensor(name, shape or self.shape(inputs[0]))
        self.operators.append(table("Operator", opcodeIndex=self.codes.index(code), inputs=inputs, outputs=[result]))
        if options:
            self.operators[-1].builtinOptionsType = getattr(schema.BuiltinOptions, options)
            self.operators[-1].builtinOptions = table(options, **fields)
        return result

    def finish(self, image: int, scores: int) -> bytes:
        graph = table(
            "SubGraph", name="main", tensors=self.tensors, operators=self.operators, inputs=[image], outputs=[scores]
        )
        signature = table(
            "SignatureDef",
            signatureKey="classify",
            inputs=[table("TensorMap", name="image", tensorIndex=image)],
            outputs=[table("TensorMap", name="scores", tensorIndex=scores)],
        )
        codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in self.codes]
        parts = {"operatorCodes": codes, "subgraphs": [graph], "buffers": self.buffers, "signatureDefs": [signature]}
        return serialise(table("Model", version=3, description="PassLens sample: which shape is this?", **parts))


class Exporter(GraphWriter):
    """Writes the network as a good converter would."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        self.network = network

    def filter_of(self, stage: Stage) -> np.ndarray:
        """[out, height, width, in], or [1, height, width, out] if it is depthwise."""
        return self.network.get_layer(stage.name).get_weights()[0].transpose(3, 0, 1, 2)

    def batch_norm_of(self, stage: Stage) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gamma, the variance with epsilon added, and the offset that follows the scaling."""
        layer = self.network.get_layer(f"{stage.name}_bn")
        gamma, beta, mean, variance = layer.get_weights()
        variance = variance + np.float32(layer.epsilon)
        return gamma, variance, beta - mean * gamma / np.sqrt(variance)

    def convolve(self, stage: Stage, name: str, x: int, weights: int, bias: np.ndarray, side: int, **more: int) -> int:
        inputs = [x, weights, self.constant(f"{stage.name}/bias", bias)]
        shape = [1, side, side, len(bias)]
        more |= {"strideH": stage.stride, "strideW": stage.stride}
        if stage.channels is None:
            more["depthMultiplier"] = 1
            return self.apply("DEPTHWISE_CONV_2D", name, inputs, shape, "DepthwiseConv2DOptions", **more)
        return self.apply("CONV_2D", name, inputs, shape, "Conv2DOptions", **more)

    def stage(self, stage: Stage, x: int) -> int:
        gamma, variance, offset = self.batch_norm_of(stage)
        scale = gamma / np.sqrt(variance)
        scaled = self.filter_of(stage) * (scale if stage.channels is None else scale[:, None, None, None])
        weights = self.constant(f"{stage.name}/weights", scaled)
        activation = getattr(schema.ActivationFunctionType, (stage.activation or "none").upper())
        side = self.shape(x)[1] // stage.stride
        return self.convolve(stage, stage.name, x, weights, offset, side, fusedActivationFunction=activation)

    def stages(self, stages: Sequence[Stage], x: int) -> int:
        for stage in stages:
            x = self.stage(stage, x)
        return x

    def trunk(self, image: int) -> int:
        return self.stages(TRUNK, image)

    def pool(self, x: int, keep: bool = False) -> int:
        shape = [1, 1, 1, self.shape(x)[3]] if keep else [1, self.shape(x)[3]]
        return self.apply(
            "MEAN", "pool", [x, self.integers("pool/axes", [1, 2])], shape, "ReducerOptions", keepDims=keep
        )

    def features(self, x: int) -> int:
        return self.pool(x)

    def export(self) -> bytes:
        image = self.tensor("image", [1, SIDE, SIDE, 3])
        trunk = self.trunk(image)
        total = self.apply("ADD", "residual", [trunk, self.stages(RESIDUAL, trunk)], options="AddOptions")
        features = self.features(self.stage(HEAD, total))
        weights, bias = self.network.get_layer("logits").get_weights()
        inputs = [features, self.constant("logits/weights", weights.T), self.constant("logits/bias", bias)]
        logits = self.apply("FULLY_CONNECTED", "logits", inputs, [1, len(SHAPES)], "FullyConnectedOptions")
        return self.finish(image, self.apply("SOFTMAX", "scores", [logits], options="SoftmaxOptions", beta=1.0))


class NaiveExporter(Exporter):
    """Writes the network one framework operation at a time, leftovers included."""

    def stored_weights(self, stage: Stage) -> int:
        name, values = f"{stage.name}/weights", self.filter_of(stage)
        if stage.stored_as == "float16":
            return self.apply("DEQUANTIZE", name, [self.constant(f"{name}_f16", values.astype(np.float16))])
        if stage.stored_as == "sparse":
            return self.apply("DENSIFY", name, [self.sparse(f"{name}_sparse", values)])
        return self.constant(name, values)

    def stage(self, stage: Stage, x: int) -> int:
        name, (_, side, _, depth) = stage.name, self.shape(x)
        padding = schema.Padding.SAME
        if stage in TRUNK and stage.stride == 2:
            margins = self.integers(f"{name}/margins", [[0, 0], [0, 1], [0, 1], [0, 0]])
            x = self.apply("PAD", f"{name}/pad", [x, margins], [1, side + 1, side + 1, depth], "PadOptions")
            padding = schema.Padding.VALID

        gamma, variance, offset = self.batch_norm_of(stage)
        weights, no_bias = self.stored_weights(stage), np.zeros_like(offset)
        x = self.convolve(stage, f"{name}/conv", x, weights, no_bias, side // stage.stride, padding=padding)
        if stage is TRUNK[0]:
            root = self.apply("RSQRT", f"{name}/rsqrt", [self.constant(f"{name}/variance", variance)])
            factors = [self.constant(f"{name}/gamma", gamma), root]
            scale = self.apply("MUL", f"{name}/scale", factors, options="MulOptions")
        else:
            scale = self.constant(f"{name}/scale", gamma / np.sqrt(variance))
        x = self.apply("MUL", f"{name}/scaled", [x, scale], options="MulOptions")
        x = self.apply("ADD", f"{name}/normed", [x, self.constant(f"{name}/offset", offset)], options="AddOptions")
        return self.apply(stage.activation.upper(), name, [x]) if stage.activation else x

    def trunk(self, image: int) -> int:
        x = super().trunk(image)
        for name, order in (("to_nchw", [0, 3, 1, 2]), ("to_nhwc", [0, 2, 3, 1])):
            shape = [self.shape(x)[axis] for axis in order]
            x = self.apply("TRANSPOSE", name, [x, self.integers(f"{name}/order", order)], shape)
        return x

    def features(self, x: int) -> int:
        x = self.pool(x, keep=True)
        self.apply("TANH", "debug/embedding", [x])
        self.constant("train/learning_rate", np.array([1e-2], np.float32))
        for name, shape in (("squeeze", [1, 1, self.shape(x)[3]]), ("flatten", [1, self.shape(x)[3]])):
            x = self.apply("RESHAPE", name, [x, self.integers(f"{name}/shape", shape)], shape)
        return x


def calibrate(model: bytes, pictures: np.ndarray) -> bytes:
    return Calibrator(model).calibrate(lambda: ([picture[None]] for picture in pictures))


def quantise(model: bytes, calibrated: bytes) -> schema.ModelT:
    quantised = mlir_quantize(calibrated, fully_quantize=True, input_data_type=tf.int8, output_data_type=tf.int8)
    result = schema.ModelT.InitFromPackedBuf(quantised, 0)

    # The quantiser renames what it touches, but keeps the operators and their order.
    original, graph = schema.ModelT.InitFromPackedBuf(model, 0).subgraphs[0], result.subgraphs[0]
    for before, after in zip(original.operators, graph.operators, strict=True):
        for source, target in zip([*before.inputs, *before.outputs], [*after.inputs, *after.outputs], strict=True):
            graph.tensors[target].name = original.tensors[source].name
    assert np.isclose(graph.tensors[graph.inputs[0]].quantization.scale[0], 2 / 255), "the input must span [-1, 1]"
    return result


def classify(model: bytes, pictures: np.ndarray) -> np.ndarray:
    interpreter = tf.lite.Interpreter(model_content=model)
    scale, zero_point = interpreter.get_input_details()[0]["quantization"]
    if scale:
        pictures = np.clip(np.round(pictures / scale) + zero_point, -128, 127).astype(np.int8)
    run = interpreter.get_signature_runner("classify")
    return np.array([run(image=picture[None])["scores"].argmax() for picture in pictures])


def write_calibration_pictures() -> None:
    folder = SAMPLES / "shapes_pictures"
    folder.mkdir(parents=True, exist_ok=True)
    pictures, _ = examples(20, np.random.default_rng(1))
    for index, picture in enumerate(pictures):
        pixels = np.round((picture + 1) * 127.5).astype(np.uint8)
        (folder / f"{index:02}.png").write_bytes(tf.io.encode_png(pixels).numpy())


def main() -> None:
    keras.utils.set_random_seed(0)
    tf.config.experimental.enable_op_determinism()
    random = np.random.default_rng(0)
    pictures, labels = examples(6000, random)
    network = train(pictures, labels)

    floating = Exporter(network).export()
    integer = quantise(floating, calibrate(floating, pictures[:200]))
    files = {
        "shapes_float.tflite": floating,
        "shapes_int8.tflite": serialise(integer),
        "shapes_unoptimised.tflite": NaiveExporter(network).export(),
    }

    shape = "triangle"
    pixels = np.round(draw(shape, (23, 26), 17, 0.2, (1, 0.75, 0.2), (0.1, 0.2, 0.5)) * 255).astype(np.uint8)
    unseen, truth = examples(500, random)
    for name, model in files.items():
        assert list(SHAPES)[classify(model, pixels[None] / np.float32(127.5) - 1)[0]] == shape, name
        print(f"{name}: {len(model)} bytes, right on {np.mean(classify(model, unseen) == truth):.1%} of new pictures")

    # These operators are laid out alike in both formats.
    integer.version = 0
    files["shapes_int8.circle"] = serialise(integer, b"CIR0")
    files["shapes_input.png"] = tf.io.encode_png(pixels).numpy()
    files["shapes_labels.txt"] = "".join(f"{name}\n" for name in SHAPES).encode()
    SAMPLES.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (SAMPLES / name).write_bytes(content)
    write_calibration_pictures()


if __name__ == "__main__":
    main()
