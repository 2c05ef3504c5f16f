"""Darks and whites: when one is good, when it still holds, and how they are stored. Nothing here measures."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from spectrasort.devices.spectrometer import CLIPPED
from spectrasort.errors import InputError
from spectrasort.files import write_bytes
from spectrasort.line.config import Config
from spectrasort.line.messages import Measured, Opened
from spectrasort.line.moment import Moment
from spectrasort.schema import Schema, read_stored
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array

FORMAT_VERSION = 1
_DIMMEST_WHITE = 0.05  # of full scale, at its peak
_BRIGHTEST_DARK = 0.2  # of full scale in shape, or of the stored white in level


class Reference(Schema):
    instrument: str
    """With the corrections that were applied."""
    exposure_ms: float
    taken: Moment
    counts: tuple[float, ...]
    deviation: tuple[float, ...]
    """Of a single frame."""


class White(Reference):
    dark: Reference
    """Its own, so that it outlives a change of the items' exposure."""
    attenuator: float

    @property
    def net(self) -> Array:
        return np.subtract(self.counts, self.dark.counts)

    def light(self, exposure_ms: float) -> Array:
        """The net counts that the open beam would give in `exposure_ms`, if it could not saturate."""
        return self.net * (exposure_ms / self.exposure_ms / self.attenuator)


class References(Schema):
    format_version: int = FORMAT_VERSION
    darks: tuple[Reference, ...] = ()
    white: White | None = None

    def save(self, state: Path) -> None:
        write_bytes(state / "references.json", self.model_dump_json().encode())

    @staticmethod
    def load(state: Path) -> References:
        return read_stored(References, state / "references.json", "Delete it, and take the references again.")


class Referee:
    """Judges references for one config, instrument and model. `used` are the pixels that the model reads."""

    def __init__(self, config: Config, opened: Opened, signal: Signal, used: Array) -> None:
        self._config, self._full_scale, self.used = config, opened.full_scale, used
        settings = config.spectrometer
        applied = settings.model_dump(
            include={"boxcar", "electric_dark", "nonlinearity", "cooler_c"}, exclude_defaults=True
        )
        self._name = ", ".join(
            [opened.name, f"{len(opened.wavelengths)} pixels", *(f"{k} {v}" for k, v in applied.items())]
        )
        self._judged_white: White | None = None
        self._unlit_pixels = 0
        self._subtracts = signal is not Signal.COUNTS or config.references.subtract_dark
        # Stopping early goes by the noise, which the white measures.
        self._needs_white = signal is not Signal.COUNTS or bool(config.indexed and config.indexed.give_up_points)
        self._needs_dark = self._needs_white or self._subtracts

    def lacking(self, references: References) -> str | None:
        """What must be done before the line can sort, if anything."""
        need = self.need(references)
        return f"{need[1]}. Take it with `spectrasort reference {need[0]}`." if need else None

    def need(self, references: References) -> tuple[str, str] | None:
        """The reference to take next, and why."""
        exposure_ms = self._config.spectrometer.exposure_ms
        if self._needs_dark and (fault := self._fault(self._dark(references, exposure_ms))):
            return "dark", f"The dark for {exposure_ms:g} ms {fault}"
        if self._needs_white and (fault := self._fault(references.white) or self._unlit(references)):
            return "white", f"The white {fault}"
        return None

    def check_lit(self, references: References) -> None:
        if self._needs_white and not self._fault(references.white) and (fault := self._unlit(references)):
            raise InputError(f"The white {fault}, so this model cannot sort with this lamp.")

    def counts(self, references: References) -> tuple[Array | None, Array | None]:
        """The dark and the white at the items' exposure."""
        exposure_ms, white = self._config.spectrometer.exposure_ms, references.white
        if not (self._subtracts and (dark := self._dark(references, exposure_ms))):
            return None, None
        return np.array(dark.counts), dark.counts + white.light(exposure_ms) if white and self._needs_white else None

    def noise(self, references: References, light: Array) -> Array | None:
        """The standard deviation of an item's counts where it gives `light` net counts: read noise plus shot noise."""
        settings, white = self._config.spectrometer, references.white
        if not (white and (dark := self._dark(references, settings.exposure_ms))) or self.lacking(references):
            return None
        used, read = self.used, np.square(dark.deviation)[self.used].mean()
        shot = (np.square(white.deviation) - np.square(white.dark.deviation))[used].sum() / white.net[used].sum()
        return np.asarray(np.sqrt((read + max(shot, 0) * light.clip(0)) / settings.scans))

    def with_darks(self, references: References, measured: dict[float, Measured]) -> References:
        white = references.white
        for exposure_ms, frames in measured.items():
            level = frames.mean[self.used]
            lit = np.ptp(np.quantile(level, [0.02, 0.98])) > _BRIGHTEST_DARK * self._full_scale
            if white and white.instrument == self._name and white.exposure_ms == exposure_ms:
                excess = frames.mean - white.dark.counts - _BRIGHTEST_DARK * white.net
                lit |= excess[self.used].mean() > 0
            if lit or self._clipped(frames):
                raise InputError("This is no dark: light reaches the detector. Block the beam, and take it again.")
        darks = tuple(self._reference(frames, exposure_ms) for exposure_ms, frames in measured.items())
        return references.model_copy(update={"darks": darks})

    def dark_for_white(self, references: References) -> Reference:
        dark = self._dark(references, self._config.white_exposure_ms)
        if (fault := self._fault(dark)) or not dark:
            raise InputError(f"A white needs a dark, which {fault}. Run `spectrasort reference dark` first.")
        return dark

    def with_white(self, references: References, frames: Measured) -> References:
        dark, exposure_ms = self.dark_for_white(references), self._config.white_exposure_ms
        if clipped := self._clipped(frames):
            raise InputError(
                f"The white is saturated on {clipped} pixels at {exposure_ms:g} ms. Set a shorter "
                "references.white_exposure_ms, or put a filter in the beam and state it as references.attenuator."
            )
        net = (frames.mean - dark.counts)[self.used]
        if net.mean() < -0.01 * self._full_scale:
            raise InputError(
                "The white is darker than the dark: they are swapped. Take the dark again, then the white."
            )
        if net.max() < _DIMMEST_WHITE * self._full_scale:
            raise InputError(
                f"The white is too dim: {max(net.max(), 0) / self._full_scale:.1%} of full scale above the dark, and "
                f"it needs {_DIMMEST_WHITE:.0%}. Check the lamp, the shutter and the fibre, and that the dark was dark."
            )
        if unlit := int((~(net > 0)).sum()):
            raise InputError(
                f"The white has no light on {unlit} pixels in the model's range. Check the lamp and filters."
            )
        white = White(
            **dict(self._reference(frames, exposure_ms)), dark=dark, attenuator=self._config.references.attenuator
        )
        return references.model_copy(update={"white": white})

    def light_change(self, before: References, after: References) -> float | None:
        """The light of the new white as a share of the old one's."""
        if not (before.white and after.white and before.white.instrument == after.white.instrument):
            return None
        return float(after.white.light(1)[self.used].sum() / before.white.light(1)[self.used].sum())

    def _dark(self, references: References, exposure_ms: float) -> Reference | None:
        return next((dark for dark in references.darks if dark.exposure_ms == exposure_ms), None)

    def _fault(self, reference: Reference | None) -> str | None:
        if reference is None:
            return "has not been taken"
        if reference.instrument != self._name:
            return f"was taken with {reference.instrument}, and this is {self._name}"
        hours = self._config.references.expire_hours
        return f"is over {hours:g} hours old" if reference.taken.age_s > 3600 * hours else None

    def _unlit(self, references: References) -> str | None:
        """A white that suited another model's range may not suit this one's."""
        white = references.white
        if self._judged_white is not white and white:
            self._judged_white, self._unlit_pixels = white, int((~(white.net[self.used] > 0)).sum())
        return f"has no light on {self._unlit_pixels} pixels in the model's range" if self._unlit_pixels else None

    def _clipped(self, frames: Measured) -> int:
        return int((frames.peaks[self.used] >= CLIPPED * self._full_scale).sum())

    def _reference(self, frames: Measured, exposure_ms: float) -> Reference:
        if not np.isfinite(frames.mean).all():
            raise InputError("The spectrometer sent values that are not numbers. Check its corrections in the config.")
        return Reference(
            instrument=self._name,
            exposure_ms=exposure_ms,
            taken=Moment.now(),
            counts=frames.mean.tolist(),
            deviation=frames.deviation.tolist(),
        )
