"""TFLite, float and int8."""

from collections.abc import Mapping

import litert_torch
import torch
from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe_manager
from ai_edge_quantizer.utils import qsv_utils
from torch import nn

from spectrasort.model.engines import INPUT
from spectrasort.spectra.spectra import Array

# Operations are named after their modules, except the body's last, which is named after the output.
_BODY = r"^(?!.*_head\b).*(_body\b|_features_output)"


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
    return bytes(job.quantize(ranges.get_model_qsvs(), enable_progress_report=False).quantized_model)
