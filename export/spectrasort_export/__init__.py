"""A PyTorch module and spectra in, checked ONNX and TFLite bytes out."""

import spectrasort  # noqa: F401  (switches ONNX Runtime's telemetry off before anything imports it)
from spectrasort_export.checks import Evidence
from spectrasort_export.variants import Exported, LeftOut, export, warm_up

__all__ = ["Evidence", "Exported", "LeftOut", "export", "warm_up"]
