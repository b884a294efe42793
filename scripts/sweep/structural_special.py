"""Detection, spectra, hashes, n-grams and random numbers."""

from collections.abc import Iterator

import numpy as np
from cases import Case, Graph, Op, constant, given, result, single
from flatbuffers import flexbuffers
from operands import Operands


def suppression_cases(make: Operands) -> Iterator[Case]:
    # The corners come in either order, some boxes have no area, and some scores are equal.
    boxes = given(make.rng.integers(0, 6, (24, 4)), "f32")
    scores = given(make.rng.integers(0, 12, 24) / 12, "f32")
    for most, overlap, least in ((5, 0.3, 0.1), (30, 0.2, 0.4), (30, 1.0, 0.0), (0, 0.5, 0.0)):
        inputs = [
            boxes,
            scores,
            given(most, "i32", constant=most == 5),
            constant(overlap, "f32"),
            constant(least, "f32"),
        ]
        yield single(f"suppression_{most}_{overlap}", "NON_MAX_SUPPRESSION_V4", inputs, [result("i32"), result("i32")])
        for sigma in (0, 0.5):
            outputs = [result("i32"), result("f32"), result("i32")]
            name = f"suppression_{most}_{overlap}_sigma_{sigma}"
            yield single(name, "NON_MAX_SUPPRESSION_V5", [*inputs, constant(sigma, "f32")], outputs)


def detection_cases(make: Operands) -> Iterator[Case]:
    usual = {"max_detections": 6, "max_classes_per_detection": 1, "num_classes": 3}
    thresholds = {"nms_score_threshold": 0.2, "nms_iou_threshold": 0.3}
    scales = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    sizes = make.rng.integers(70, 180, (40, 4))
    # LiteRT leaves unused entries undefined, so each case fills its outputs.
    for name, kind, code, columns, extra in (
        ("fast", "f32", 4, 4, {}),
        ("keypoints_no_background", "f32", 6, 3, {}),
        ("quantized", "qu8", 4, 4, {}),
        ("two_classes", "f32", 4, 4, {"max_classes_per_detection": 2}),
        ("regular", "f32", 4, 4, {"use_regular_nms": True, "detections_per_class": 3}),
        ("regular_quantized", "qu8", 4, 4, {"use_regular_nms": True}),
    ):
        anchors = constant(sizes / 256, "f32") if kind == "f32" else constant(sizes, "u8", scale=1 / 256)
        inputs = [make.input(kind, (1, 40, code)), make.input(kind, (1, 40, columns)), anchors]
        options = bytes(flexbuffers.Dumps(usual | thresholds | scales | extra))
        outputs = [result("f32") for _ in range(4)]
        yield single(f"detection_{name}", "TFLite_Detection_PostProcess", inputs, outputs, custom_options=options)


def feature_cases(make: Operands) -> Iterator[Case]:
    for shape, lengths in (((4, 8), (4, 8)), ((2, 3, 5), (4, 4)), ((2, 1, 1, 20), (1, 32)), ((9, 2), (8, 2))):
        inputs = [make.input("f32", shape), constant(lengths)]
        yield single(f"rfft2d_{lengths[0]}x{lengths[1]}", "RFFT2D", inputs, result("c64"))

    # The hash treats keys of up to 7, 16, 32, 64 and more bytes apart; a key is a seed and a row.
    seeds = make.constant("f32", (3, 9))
    for row in (1, 4, 12, 13, 28, 29, 60, 61, 124, 150):
        inputs = [seeds, make.input("u8", (2, row))]
        yield single(f"lsh_sparse_{row}", "LSH_PROJECTION", inputs, result("i32"), {"type": "SPARSE"})
    inputs = [seeds, make.input("i32", (5, 2)), make.input("f32", (5,))]
    yield single("lsh_dense_weighted", "LSH_PROJECTION", inputs, result("i32"), {"type": "DENSE"})

    text = given([b" lost a lens\tfor  every pass \n"], "string")
    for size, skip, shorter in ((1, 0, False), (2, 0, False), (3, 1, True), (2, 9, False), (6, 0, True)):
        options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": shorter}
        yield single(f"skip_gram_{size}_{skip}", "SKIP_GRAM", [text], result("string"), options)


def random_cases(make: Operands) -> Iterator[Case]:
    seeds = {"seed": -(2**40) - 7, "seed2": 2**33 + 11}
    for operator in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        yield single(operator.lower(), operator, [given([3, 6], "i32")], result("f32"), seeds)
    twins = [Op("RANDOM_UNIFORM", [constant([5])], [result("f32")], {"seed": 3}) for _ in range(2)]
    yield Case("random_twins", [Graph(twins, outputs=[op.outputs[0] for op in twins])])
    logits = given(np.array([[0.5, -np.inf, 1, 0], [-1, 2, 0, 1]]), "f32")
    for type in ("i32", "i64"):
        yield single(f"multinomial_{type}", "MULTINOMIAL", [logits, constant(9)], result(type), seeds)
    for algorithm, words, type in (
        ("THREEFRY", 2, "u32"),
        ("THREEFRY", 2, "i64"),
        ("PHILOX", 3, "u64"),
        ("DEFAULT", 2, "i32"),
    ):
        state = given(make.rng.integers(0, 2**63, words), "u64")
        outputs = [result("u64", shape=(words,)), result(type, shape=(3, 3))]
        name = f"random_bits_{algorithm.lower()}_{type}"
        yield single(name, "STABLEHLO_RNG_BIT_GENERATOR", [state], outputs, {"algorithm": algorithm})


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for family in (suppression_cases, detection_cases, feature_cases, random_cases):
        yield from family(Operands(rng))
