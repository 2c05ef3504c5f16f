"""ONNX, float and int8."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from spectrasort.model.engines import BATCH_MARK, INPUT, OUTPUTS
from spectrasort.model.slots import tensor_bytes
from spectrasort.spectra.spectra import Array

_OPSET, _IR_VERSION = 18, 8  # old enough for the runtimes that JetPack ships
_BODY = "body/"


def convert(module: nn.Module, example: torch.Tensor) -> bytes:
    program = torch.onnx.export(
        module, (example,), input_names=[INPUT], output_names=OUTPUTS, opset_version=_OPSET, verbose=False
    )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    model.ir_version = _IR_VERSION
    graph = model.graph
    for node in graph.node:
        if any(note.key.endswith("name_scopes") and "'body'" in note.value for note in node.metadata_props):
            node.name = _BODY + node.name
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # they hold stack traces with this machine's paths
    return bytes(model.SerializeToString())


def marked_for_tables(content: bytes) -> bytes:
    """The same graph, with nothing inside that depends on its having one row. Tracing it so takes twice as long."""
    graph = (model := onnx.load_from_string(content)).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    shapes = {
        value.name: value.type.tensor_type.shape.dim for value in (*graph.input, *graph.value_info, *graph.output)
    }

    def recast(node: onnx.NodeProto, operation: str, operand: Array) -> None:
        node.op_type, node.input[1] = operation, f"{node.output[0]}/operand"
        node.ClearField("attribute")
        graph.initializer.append(numpy_helper.from_array(operand, node.input[1]))

    for node in (node for node in graph.node if node.op_type in ("Reshape", "ReduceSum", "ReduceMean")):
        operand, shape = numpy_helper.to_array(constants[node.input[1]]).tolist(), shapes[node.input[0]]
        if node.op_type == "Reshape":
            recast(node, "Reshape", np.array([0, *operand[1:]]))  # 0 keeps the input's size
        elif operand in ([-1], [len(shape) - 1]):
            # ONNX Runtime rounds a sum by where its row starts in memory, and a product alike for every row.
            width, keeps = shape[-1].dim_value, len(shapes[node.output[0]]) == len(shape)
            weight = 1 / width if node.op_type == "ReduceMean" else 1
            recast(node, "MatMul", np.full((width, 1) if keeps else width, weight, np.float32))
    for unused in constants.keys() - {name for node in graph.node for name in node.input}:
        graph.initializer.remove(constants[unused])
    graph.ClearField("value_info")
    for end in (*graph.input, *graph.output):
        end.type.tensor_type.shape.dim[0].denotation = BATCH_MARK
    return bytes(model.SerializeToString())


def quantize(graph: bytes, stand_in: bytes, placeholders: Mapping[str, Array], rows: Array) -> bytes:
    """`graph` with an int8 body, ranged on `rows`, and with the placeholders of `stand_in` in its slots."""
    from onnxruntime import quantization

    model, feeds = onnx.load_from_string(graph), ({INPUT: row[None]} for row in rows)
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            path := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            nodes_to_quantize=[node.name for node in model.graph.node if node.name.startswith(_BODY)],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            calibration_providers=["CPUExecutionProvider"],
        )
        quantized = onnx.load(path)
    wanted = set(map(tensor_bytes, placeholders.values()))
    slots = {t.name: t.raw_data for t in onnx.load_from_string(stand_in).graph.initializer if t.raw_data in wanted}
    for tensor in quantized.graph.initializer:
        if tensor.name in slots:
            tensor.raw_data = slots[tensor.name]
    return bytes(quantized.SerializeToString())
