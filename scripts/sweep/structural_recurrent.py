"""RNN, LSTM, SVDF and GRU, in their float, hybrid and integer forms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from cases import Case, Graph, Op, Tensor, constant, draw, given, result, single
from operands import Operands, like, values_of

STEPS, BATCHES, INPUTS, CELLS, PROJECTED = 4, 2, 5, 9, 6
# The type of the weights, and whether inputs are quantised asymmetrically.
FORMS = {"f32": ("f32", False), "hybrid": ("i8", False), "asymmetric": ("i8", True), "u8": ("u8", False)}
Slots = list[Tensor | None]


@dataclass
class Weights:
    """Draws the operands of one operator."""

    rng: np.random.Generator
    type: str
    integer: bool = False  # The activations are int8 too.

    def scaled(self, type: str, shape: Sequence[int], reach: float) -> Tensor:
        if type == "f32":
            return constant(draw(self.rng, type, shape) * reach / 4, type)
        most = 32767 if type == "i16" else 127
        # Symmetric weights never hold the most negative value, which LiteRT's vector code gets wrong.
        return constant(
            self.rng.integers(-most, most + 1, shape), type, scale=self.rng.uniform(0.8, 1.2) * reach / most
        )

    def matrix(self, *shape: int) -> Tensor:
        return self.scaled(self.type, shape, 0.5)

    def bias(self, length: int) -> Tensor:
        if self.integer:
            return constant(self.rng.integers(-9000, 9000, length), "i32", scale=1e-4)
        return self.scaled("f32", (length,), 0.5)

    def sequence(self, time_major: bool | None) -> Tensor:
        """A single step if `time_major` is None."""
        shape = (*{None: (BATCHES,), True: (STEPS, BATCHES), False: (BATCHES, STEPS)}[time_major], INPUTS)
        # Values on a grid would be ties when they are quantised, which LiteRT rounds by their place in a vector.
        return Operands(self.rng).input("qi8", shape) if self.integer else given(self.rng.uniform(-4, 4, shape), "f32")

    def rnn(self, units: int = CELLS) -> Slots:
        return [self.matrix(units, INPUTS), self.matrix(units, units), self.bias(units), state("f32", units)]

    def lstm(self, features: str) -> tuple[Slots, Slots, Slots]:
        """The weights, the states and the layer norm weights."""
        units = PROJECTED if "projection" in features else CELLS
        gates = ["coupled" not in features, True, True, True]
        diagonal = "diagonal" in features
        peephole_type = "i16" if self.integer else self.type
        weights = [
            *(self.matrix(CELLS, INPUTS) if gate else None for gate in gates),
            *(
                (self.scaled("f32", (CELLS,), 1) if diagonal else self.matrix(CELLS, units)) if g else None
                for g in gates
            ),
            *(
                self.scaled(peephole_type, (CELLS,), 0.5) if gate and "peephole" in features else None
                for gate in gates[:3]
            ),
            *(self.bias(CELLS) if gate else None for gate in gates),
            self.matrix(units, CELLS) if "projection" in features else None,
            self.bias(units) if "projection_bias" in features else None,
        ]
        states: Slots = [state("f32", units), state("f32", CELLS)]
        if self.integer:
            states = [state("i8", units, scale=0.009, zero_point=-5), state("i16", CELLS, scale=2**-11)]
        norm_type = "i16" if self.integer else "f32"
        return (
            weights,
            states,
            [self.scaled(norm_type, (CELLS,), 1) if g and "norm" in features else None for g in gates],
        )


def state(type: str, length: int, **fields: Any) -> Tensor:
    return result(type, shape=(BATCHES, length), variable=True, **fields)


def stepped(name: str, operator: str, make: Weights, rest: Slots, output: Tensor, **fields: Any) -> Case:
    """Several operators of one step that share their weights and state."""
    first = make.sequence(None)
    inputs = [
        given(np.roll(values_of(first), step), first.type, scale=first.scale, zero_point=first.zero_point)
        for step in range(STEPS)
    ]
    ops = [Op(operator, [x, *rest], [like(output)], **fields) for x in inputs]
    return Case(name, [Graph(ops, outputs=[op.outputs[0] for op in ops])])


def options_for(asymmetric: bool, activation: str = "TANH", **more: Any) -> dict[str, Any]:
    return {"fused_activation_function": activation, "asymmetric_quantize_inputs": asymmetric, **more}


def rnn_cases(make: Weights, form: str, asymmetric: bool) -> Iterator[Case]:
    for activation in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH", "SIGN_BIT") if form == "f32" else ("RELU",):
        options = options_for(asymmetric, activation)
        yield stepped(f"rnn_{form}_{activation.lower()}", "RNN", make, make.rnn(), result("f32"), options=options)
    for time_major in (False, True):
        inputs = [make.sequence(time_major), *make.rnn()]
        options = options_for(asymmetric, time_major=time_major)
        yield single(
            f"rnn_sequence_{form}_{time_major:d}", "UNIDIRECTIONAL_SEQUENCE_RNN", inputs, result("f32"), options
        )
    for rank, biased in ((1, True), (3, False)):
        slots = [make.matrix(6, INPUTS), make.matrix(6, 3), make.bias(6 // rank) if biased else None, state("f32", 18)]
        options = options_for(asymmetric, "RELU" if biased else "NONE", rank=rank)
        yield stepped(f"svdf_{form}_{rank}", "SVDF", make, slots, result("f32"), options=options)


def bidirectional_cases(make: Weights, form: str, asymmetric: bool) -> Iterator[Case]:
    """The auxiliary input is as deep as the input, since LiteRT steps through both alike."""
    for aux, time_major, merged in product(("plain", "crossed", "stacked"), (False, True), (False, True)):
        if form != "f32" and time_major != merged:
            continue
        name = f"{form}_{aux}_{time_major:d}{merged:d}"
        options = options_for(asymmetric, time_major=time_major, merge_outputs=merged)
        outputs = [result("f32") for _ in range(1 if merged else 2)]
        x = make.sequence(time_major)
        extra = None if aux == "plain" else make.sequence(time_major)

        # LiteRT is wrong for a hybrid RNN that is time-major, and for a stacked one that is not.
        if form == "f32" if time_major else aux != "stacked":
            crossing = [make.matrix(units, INPUTS) if aux == "crossed" else None for units in (CELLS, PROJECTED)]
            inputs = [x, *make.rnn(), *make.rnn(PROJECTED), extra, *crossing]
            yield single(f"bidirectional_rnn_{name}", "BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, options)

        # It is also wrong for all but the first batch entry of a batch-major LSTM with merged outputs.
        if time_major or not merged:
            forward, forward_states, _ = make.lstm("peephole_projection")
            backward, backward_states, _ = make.lstm("peephole_projection")
            crossing = [make.matrix(CELLS, INPUTS) if aux == "crossed" else None for _ in range(8)]
            inputs = [x, *forward, *backward, *forward_states, *backward_states, extra, *crossing]
            outputs = [like(output) for output in outputs]
            yield single(f"bidirectional_lstm_{name}", "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, options)


def lstm_cases(make: Weights, form: str, asymmetric: bool) -> Iterator[Case]:
    all_features = ["plain", "coupled_peephole", "projection_bias_clipped", "norm_peephole", "coupled_norm_projection"]
    for number, features in enumerate(all_features):
        clips = {"cell_clip": 0.7, "proj_clip": 0.3} if "clipped" in features else {}
        options = options_for(asymmetric, "RELU" if number == 1 else "TANH", **clips)
        for sequence in (False, True):
            weights, states, norms = make.lstm(features)
            slots = [*weights, *states, *(norms if number else [])]
            assert states[0]
            intermediates = []
            if make.integer:
                intermediates = [result("i16", shape=(0,), scale=make.rng.uniform(2e-4, 6e-4)) for _ in range(4)]
                intermediates.append(result("i8", shape=(0,), scale=0.008, zero_point=3))
            name = f"{form}_{features}"
            if sequence:
                inputs = [make.sequence(number % 2 == 0), *slots]
                timing = options | {"time_major": number % 2 == 0}
                op = Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [like(states[0])], timing, intermediates=intermediates)
                yield Case(f"lstm_sequence_{name}", [Graph([op])])
            else:
                yield stepped(
                    f"lstm_{name}", "LSTM", make, slots, states[0], options=options, intermediates=intermediates
                )


def diagonal_case(make: Weights) -> Case:
    weights, states, norms = make.lstm("diagonal")
    inputs = [make.sequence(True), *weights, *states, *norms]
    options = options_for(False, time_major=True, diagonal_recurrent_tensors=True)
    return single(f"lstm_diagonal_{make.type}", "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result("f32"), options)


def integer_cases(make: Weights) -> Iterator[Case]:
    yield from lstm_cases(make, "integer", False)

    weights, (hidden, _), norms = make.lstm("coupled_norm_projection_bias")
    assert hidden
    slots = [*weights, hidden, state("i16", CELLS, scale=2**-15), *norms]
    stages = [result("i8", shape=(0,), scale=make.rng.uniform(0.01, 0.04), zero_point=i - 6) for i in range(12)]
    options = options_for(False, cell_clip=0.8, proj_clip=0.9)
    yield stepped("lstm_integer_narrow", "LSTM", make, slots, hidden, options=options, intermediates=stages)

    slots = [make.matrix(6, INPUTS), make.scaled("i16", (6, 3), 1), make.bias(3), state("i16", 18, scale=2e-4)]
    output = result("i8", scale=0.05, zero_point=-9)
    yield stepped("svdf_integer", "SVDF", make, slots, output, options=options_for(False, "RELU", rank=2))


def narrow_svdf_case(make: Weights) -> Case:
    """Only TFLite Micro takes an int8 memory. While it does not saturate, it holds what an int16 one does."""
    features, time_weights, bias = make.matrix(6, INPUTS), make.matrix(6, 3), make.bias(3)
    x = make.sequence(None)
    graphs = []
    for type, zero_point in (("i8", -11), ("i16", 0)):
        weights = constant(values_of(time_weights), type, scale=time_weights.scale)
        inputs = [x, features, weights, bias, state(type, 18, scale=0.1, zero_point=zero_point)]
        options = options_for(False, "RELU", rank=2)
        ops = [Op("SVDF", inputs, [result("i8", scale=0.05)], options) for _ in range(STEPS)]
        graphs.append(Graph(ops, outputs=[op.outputs[0] for op in ops]))
    return Case("svdf_i8_memory", graphs[:1], twin=graphs[1:])


def basic_lstm_cases(make: Operands) -> Iterator[Case]:
    options = {"kernel_type": "BASIC", "fused_activation_function": "TANH"}
    shapes = [(8, INPUTS), (8, CELLS), (4 * CELLS, INPUTS + CELLS), (4 * CELLS,), (8, CELLS)]
    inputs = [make.input("f32", shape, constant=slot in (2, 3)) for slot, shape in enumerate(shapes)]
    yield single("lstm_basic_f32", "LSTM", inputs, [result("f32") for _ in range(4)], options)

    x, previous = (make.input("u8", shape, scale=2**-7, zero_point=128) for shape in shapes[:2])
    weights = make.constant("u8", shapes[2], scale=0.02, zero_point=120)
    cell = make.input("i16", shapes[4], scale=2**-11)
    inputs = [x, previous, weights, make.constant("i32", shapes[3], scale=0.02 / 128), cell]
    yield single("lstm_basic_u8", "LSTM", inputs, [like(x), like(cell), like(x), result("i16", scale=2**-12)], options)


def gru_cases(make: Weights) -> Iterator[Case]:
    x = make.sequence(True)
    weights = [
        make.matrix(3 * CELLS, CELLS),
        make.bias(3 * CELLS),
        make.matrix(3 * CELLS, INPUTS),
        make.bias(3 * CELLS),
    ]
    initial = make.matrix(BATCHES, CELLS)
    of_hidden, hidden_bias, of_input, input_bias = map(values_of, weights)
    history = [values_of(initial)]
    for row in values_of(x):
        past = np.split(history[-1] @ of_hidden.T + hidden_bias, 3, axis=1)
        present = np.split(row @ of_input.T + input_bias, 3, axis=1)
        keep, reset = (1 / (1 + np.exp(-past[i] - present[i])) for i in range(2))
        history.append(keep * history[-1] + (1 - keep) * np.tanh(present[2] + reset * past[2]))
    for name, first in (("every_step", 1), ("last_step", -1)):
        options = {"return_sequences": first == 1}
        expected = [np.array(history[first:])]
        yield single(
            f"gru_{name}", "GRU", [x, *weights, initial], result("f32"), options, circle=True, expected=expected
        )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for (form, (type, asymmetric)), family in product(FORMS.items(), (rnn_cases, lstm_cases, bidirectional_cases)):
        if form != "u8" or family is rnn_cases:
            yield from family(Weights(rng, type), form, asymmetric)
    yield from (diagonal_case(Weights(rng, type)) for type in ("f32", "i8"))
    yield from integer_cases(Weights(rng, "i8", integer=True))
    yield narrow_svdf_case(Weights(rng, "i8", integer=True))
    yield from basic_lstm_cases(Operands(rng))
    yield from gru_cases(Weights(rng, "f32"))
