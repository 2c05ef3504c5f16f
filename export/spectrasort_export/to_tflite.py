"""TFLite, float and int8."""

from collections.abc import Mapping

import litert_torch
import torch
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe_manager
from ai_edge_quantizer.utils import qsv_utils
from torch import nn

from spectrasort.model.engines import INPUT
from spectrasort.spectra.spectra import Array

# Operations are named after their modules, except the body's last, which is named after the output. The graph's
# outputs together count as one more operation, and they stay float.
_BODY = r"^(?!.*(_head\b|_shortcut\b|_probabilities_output)).*(_body\b|_features_output)"


def convert(module: nn.Module, example: torch.Tensor) -> bytes:
    return bytes(litert_torch.convert(module, sample_kwargs={INPUT: example}).model_content())


def quantize(graph: bytes, stand_in: bytes, placeholders: Mapping[str, Array], rows: Array) -> bytes:
    """`stand_in` with an int8 body, ranged on what `rows` do in `graph`."""
    recipe = recipe_manager.RecipeManager()
    recipe.add_static_config(_BODY, qtyping.TFLOperationName.ALL_SUPPORTED, activation_num_bits=8, weight_num_bits=8)
    # The default is a moving average of the extremes, which clips.
    ranges = calibrator.Calibrator(graph, num_threads=1, qsv_update_func=qsv_utils.min_max_update)
    ranges.calibrate({"serving_default": [{INPUT: row[None]} for row in rows]}, recipe)
    job = quantizer.Quantizer(bytearray(stand_in), recipe.get_quantization_recipe())
    result = job.quantize(ranges.get_model_qsvs(), enable_progress_report=False)
    # A larger model keeps its tensors after the flatbuffer's end, and only this reader fetches them.
    model = flatbuffer_utils.read_model_from_bytearray(result.quantized_model)
    # The quantizer leaves the signature pointing at `features` before it is turned back into float.
    tensors, outputs = model.subgraphs[0].tensors, model.subgraphs[0].outputs
    for output in model.signatureDefs[0].outputs:
        output.tensorIndex = next(index for index in outputs if b"_%s_output" % output.name in tensors[index].name)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
