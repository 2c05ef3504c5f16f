"""The settings that turn a cube into spectra. They travel with the table into the model, so `map` can repeat them."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from spectrasort.errors import InputError

MAX_SMOOTH = 15


class Background(str, Enum):
    DARK = "dark"
    LIGHT = "light"
    NONE = "none"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Extraction:
    """A setting that is None is chosen from the cube."""

    white: bool = False
    """Whether the cube was divided by a white reference."""
    panel: float = 1
    smooth: int = 0
    band: float | None = None
    background: Background | None = None
    threshold: float | None = None
    min_area: int | None = None
    split: bool = True
    grid: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.panel <= 1.2:
            raise InputError(f"--panel {self.panel:g}: give the panel's reflectance as a share, such as 0.5.")
        if self.smooth and (self.smooth % 2 == 0 or not 5 <= self.smooth <= MAX_SMOOTH):
            raise InputError(f"--smooth {self.smooth}: the window is an odd number from 5 to {MAX_SMOOTH}, or 0.")

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in asdict(self).items() if value is not None)

    @staticmethod
    def parse(text: str, source: object) -> Extraction:
        kinds: dict[str, Any] = {"background": Background, "smooth": int, "min_area": int, "grid": int}
        kinds |= dict.fromkeys(("white", "split"), {"True": True, "False": False}.__getitem__)
        try:
            pairs = (word.split("=") for word in text.split())
            return Extraction(**{name: kinds.get(name, float)(value) for name, value in pairs})
        except (ValueError, TypeError, KeyError):
            raise InputError(
                f'{source} was trained with the extraction "{text[:200]}", which this release cannot repeat. '
                "Extract and train again."
            ) from None
