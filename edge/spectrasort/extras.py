"""The optional parts of the install."""

from importlib import util

from spectrasort.errors import InputError

_EXTRAS = {
    "train": ("torch", "onnxscript", "sklearn", "pywt", "matplotlib"),
    "tflite": ("litert_torch",),
    "imaging": ("scipy", "PIL", "matplotlib"),
    "matlab": ("scipy", "h5py"),
}


def has_extra(extra: str) -> bool:
    return all(map(util.find_spec, _EXTRAS[extra]))


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise InputError(f"{purpose} needs the {extra} extra. In spectrasort's folder, run: pip install '.[{extra}]'")
