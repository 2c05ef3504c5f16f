"""Joining a model to a config and to an instrument."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError
from spectrasort.files import write_bytes
from spectrasort.line.budget import check_timing, lanes_by_class
from spectrasort.line.collector import collecting_scale
from spectrasort.line.config import Config
from spectrasort.line.messages import Opened
from spectrasort.line.references import Referee, References
from spectrasort.model.classifier import require_signal
from spectrasort.model.file import Model, load_model
from spectrasort.spectra.resample import Resampler
from spectrasort.spectra.scale import Scale
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array


@dataclass(frozen=True)
class Sorter:
    """A model that fits the config. With none, the line only collects."""

    model: Model | None = None
    path: Path | None = None
    lanes: dict[str, str] = field(default_factory=dict)
    variant: str | None = None

    @property
    def id(self) -> str | None:
        return self.model.id if self.model else None


def check_config(config: Config, source: object) -> Sorter:
    """Everything that can be checked without hardware or the state folder."""
    check_timing(config, source)
    return fit(config, config.model, source)


def fit(config: Config, path: Path | None, source: object) -> Sorter:
    if path is None:
        return Sorter()
    require_signal(model := load_model(path))
    variant, providers = config.inference.variant, config.inference.providers
    if variant and model.variant(variant).runtime != "onnx" and providers:
        raise InputError(f"{source}: inference.providers are for ONNX variants, and inference.variant is {variant}.")
    return Sorter(model, path, lanes_by_class(config, model.manifest, source), variant)


def settle_variant(config: Config, model: Model) -> str:
    """The config's variant, or else the quickest here. It is timed once, so that a restart decides as before."""
    providers = config.inference.providers
    choice = config.state / "models" / f"{'-'.join([model.id, *providers])}.variant"
    if settled := config.inference.variant or (choice.is_file() and choice.read_text()):
        return settled
    settled = model.fastest_variant(providers)
    with suppress(OSError):
        write_bytes(choice, settled.encode())
    return settled


def scale_of(config: Config, model: Model | None, opened: Opened) -> Scale:
    if model is None:
        return collecting_scale(config, opened.wavelengths)
    manifest = model.manifest
    return Scale(grid=manifest.grid, unit=manifest.unit, signal=require_signal(model), percent=manifest.percent)


def referee_for(config: Config, model: Model | None, opened: Opened) -> Referee:
    """Raises if the instrument does not cover the model's range."""
    scale = scale_of(config, model, opened)
    if model:
        resampler = model.resampler(opened.wavelengths, Unit.NM, opened.name)
    else:
        resampler = Resampler.between(opened.wavelengths, Unit.NM, np.array(scale.grid), scale.unit, opened.name)
    return Referee(config, opened, scale.signal, np.union1d(resampler.left, resampler.right))


def item_noise(config: Config, model: Model, opened: Opened, referee: Referee, references: References) -> Array | None:
    """The standard deviation that this line would add to the median training spectrum."""
    if references.white is None:
        return None
    signal, typical = model.manifest.signal, np.median(model.arrays("spectra")["values"], axis=0).astype(float)
    if signal is Signal.COUNTS:
        return referee.noise(references, typical)
    to_grid = model.resampler(opened.wavelengths, Unit.NM, opened.name)
    white = to_grid(references.white.light(config.spectrometer.exposure_ms))
    if signal is Signal.ABSORBANCE:
        light = white * 10**-typical
        counts_a_unit = light * np.log(10)
    else:
        counts_a_unit = white / (100 if model.manifest.percent else 1)
        light = typical * counts_a_unit
    noise = referee.noise(references, light)
    return None if noise is None else np.asarray(noise / counts_a_unit)
