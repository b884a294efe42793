"""Writes the graphs of a case as a .tflite or .circle file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from cases import PACKED_BITS, TYPES, Graph, Op, Sparsity, Tensor
from circle_schema import circle
from tensorflow.lite.python import schema_py_generated as schema

ROOT = Path(__file__).resolve().parents[2]
CUSTOM = 32
OPERATORS = {
    name: (int(code), table)
    for name, code, table in re.findall(
        r'^OP\(\w+, "(\w+)", (-?\d+), "(\w*)"', (ROOT / "core/ops/Operators.def").read_text(), re.MULTILINE
    )
}
OPTION_SCHEMA = (ROOT / "core/ops/options.fbs").read_text()


def tensors_of(graph: Graph) -> list[Tensor]:
    """In the order of their indices."""
    named = [*(graph.inputs or ()), *(t for op in graph.ops for t in (*op.inputs, *op.outputs, *op.intermediates))]
    named += [t.block_scales for t in named if t]
    return list(dict.fromkeys(t for t in (*named, *(graph.outputs or ())) if t))


def inputs_of(graph: Graph) -> Sequence[Tensor]:
    if graph.inputs is not None:
        return graph.inputs
    return [t for t in tensors_of(graph) if t.values is not None and not t.constant]


def outputs_of(graph: Graph) -> Sequence[Tensor]:
    return graph.ops[-1].outputs if graph.outputs is None else graph.outputs


def table(kind: Any, **fields: Any) -> Any:
    """An object of the generated API, from fields named as in the schema."""
    made = kind()
    spellings = {name.lower(): name for name in vars(made)}
    for name, value in fields.items():
        setattr(made, spellings[name.replace("_", "").lower()], value)
    return made


def stored_bytes(type: str, values: np.ndarray) -> bytes:
    if type == "string":
        strings = [bytes(text) for text in values.flat]
        offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
        return np.array([len(strings), *offsets], np.int32).tobytes() + b"".join(strings)
    if type == "bf16":
        return (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    if type in PACKED_BITS:
        bits = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, count=PACKED_BITS[type], bitorder="little")
        return np.packbits(bits, bitorder="little").tobytes()
    return values.tobytes()


def sparsity_table(sparsity: Sparsity) -> Any:
    def level_table(level: int | tuple[Sequence[int], Sequence[int]]) -> Any:
        if isinstance(level, int):
            return table(schema.DimensionMetadataT, dense_size=level)
        segments, indices = (table(schema.Int32VectorT, values=list(values)) for values in level)
        int32 = schema.SparseIndexVector.Int32Vector
        return table(
            schema.DimensionMetadataT,
            format=schema.DimensionType.SPARSE_CSR,
            array_segments_type=int32,
            array_segments=segments,
            array_indices_type=int32,
            array_indices=indices,
        )

    return table(
        schema.SparsityParametersT,
        traversal_order=list(sparsity.order),
        block_map=list(sparsity.block_map),
        dim_metadata=[level_table(level) for level in sparsity.levels],
    )


def quantization_table(tensor: Tensor, tensors: list[Tensor]) -> Any:
    if tensor.block_scales:
        scales = tensors.index(tensor.block_scales)
        details = table(schema.BlockwiseQuantizationT, scales=scales, zero_points=-1, block_size=tensor.block_size)
        kind = schema.QuantizationDetails.BlockwiseQuantization
        return table(schema.QuantizationParametersT, details_type=kind, details=details)
    if tensor.scale is None:
        return None
    scale, zero_point = np.broadcast_arrays(np.ravel(tensor.scale), np.ravel(tensor.zero_point))
    return table(
        schema.QuantizationParametersT,
        scale=scale.tolist(),
        zero_point=zero_point.tolist(),
        quantized_dimension=tensor.axis,
    )


def option_value(options_table: str, name: str, value: Any) -> Any:
    if isinstance(value, str):
        declaration = re.search(rf"table {options_table} {{[^}}]*\b{name}: (\w+)", OPTION_SCHEMA)
        assert declaration, f"{options_table} has no field {name}"
        if member := re.search(rf"enum {declaration[1]} [^}}]*\b{value} = (-?\d+)", OPTION_SCHEMA):
            return int(member[1])
    return value


def option_fields(op: Op, options_table: str) -> dict[str, Any]:
    if not options_table:
        return {}
    values = {name: option_value(options_table, name, value) for name, value in op.options.items()}
    if not hasattr(schema, options_table):
        options = table(getattr(getattr(circle, options_table), options_table + "T"), **values)
        tag = getattr(circle.BuiltinOptions.BuiltinOptions, options_table)
        return {"builtin_options_type": tag, "builtin_options": options}
    suffix = "" if hasattr(schema.BuiltinOptions, options_table) else "2"
    return {
        f"builtin_options{suffix}_type": getattr(getattr(schema, "BuiltinOptions" + suffix), options_table),
        f"builtin_options{suffix}": table(getattr(schema, options_table + "T"), **values),
    }


class ModelWriter:
    def __init__(self) -> None:
        self.buffers = [schema.BufferT()]
        self.operators: list[str] = []

    def tensor(self, tensor: Tensor, tensors: list[Tensor]) -> Any:
        if tensor.constant:
            assert tensor.values is not None
            data = np.frombuffer(stored_bytes(tensor.type, tensor.values), np.uint8)
            self.buffers.append(table(schema.BufferT, data=data))
        shape = [int(extent) for extent in tensor.shape or ()]
        return table(
            schema.TensorT,
            type=TYPES[tensor.type][0],
            shape=shape,
            has_rank=tensor.shape is not None,
            shape_signature=[-1] * len(shape) if tensor.dynamic else None,
            name=f"t{tensors.index(tensor)}",
            buffer=len(self.buffers) - 1 if tensor.constant else 0,
            is_variable=tensor.variable,
            quantization=quantization_table(tensor, tensors),
            sparsity=sparsity_table(tensor.sparsity) if tensor.sparsity else None,
        )

    def subgraph(self, graph: Graph) -> Any:
        tensors = tensors_of(graph)

        def indices(some: Sequence[Tensor | None]) -> list[int]:
            return [tensors.index(tensor) if tensor else -1 for tensor in some]

        self.operators = list(dict.fromkeys([*self.operators, *(op.name for op in graph.ops)]))
        operators = [
            table(
                schema.OperatorT,
                opcode_index=self.operators.index(op.name),
                inputs=indices(op.inputs),
                outputs=indices(op.outputs),
                intermediates=indices(op.intermediates) or None,
                custom_options=None if op.custom_options is None else list(op.custom_options),
                **option_fields(op, OPERATORS[op.name][1]),
            )
            for op in graph.ops
        ]
        return table(
            schema.SubGraphT,
            tensors=[self.tensor(tensor, tensors) for tensor in tensors],
            inputs=indices(inputs_of(graph)),
            outputs=indices(outputs_of(graph)),
            operators=operators,
        )


def operator_code(name: str) -> Any:
    code = OPERATORS[name][0]
    return table(
        schema.OperatorCodeT,
        builtin_code=code,
        deprecated_builtin_code=min(code, 127),
        version=2 if name == "BROADCAST_TO" else 1,  # LiteRT has no first version of this one.
        custom_code=name if code == CUSTOM else None,
    )


def model_bytes(graphs: Sequence[Graph], as_circle: bool = False) -> bytes:
    writer = ModelWriter()
    subgraphs = [writer.subgraph(graph) for graph in graphs]
    model = table(
        schema.ModelT,
        version=0 if as_circle else 3,
        subgraphs=subgraphs,
        operator_codes=[operator_code(name) for name in writer.operators],
        buffers=writer.buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"CIR0" if as_circle else b"TFL3")
    return bytes(builder.Output())
