"""Joining a model, an instrument and its references into the setup that items are judged with."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError
from spectrasort.files import write_bytes
from spectrasort.line.budget import check_timing, lanes_by_class
from spectrasort.line.config import Config
from spectrasort.line.messages import Opened
from spectrasort.line.references import Referee
from spectrasort.model.classifier import require_signal
from spectrasort.model.file import Model, load_model
from spectrasort.spectra.signal import Unit

log = logging.getLogger(__name__)


def fitting_model(config: Config, source: object) -> tuple[Model, dict[str, str]]:
    """The config's model and each class's lane, if everything that can be checked without hardware is in order."""
    check_timing(config, source)
    return model_and_lanes(config, source)


def model_and_lanes(config: Config, source: object) -> tuple[Model, dict[str, str]]:
    model = load_model(config.model)
    require_signal(model)
    variant, providers = config.inference.variant, config.inference.providers
    if variant and model.variant(variant).runtime != "onnx" and providers:
        raise InputError(f"{source}: inference.providers are for ONNX variants, and inference.variant is {variant}.")
    return model, lanes_by_class(config, model.manifest, source)


def referee_for(config: Config, model: Model, opened: Opened) -> Referee:
    """Raises if the instrument does not cover the model's range."""
    resampler = model.resampler(opened.wavelengths, Unit.NM, opened.name)
    return Referee(config, opened, require_signal(model), np.union1d(resampler.left, resampler.right))


def add_model(config: Config, model: Model) -> tuple[Path, str]:
    """Keep a copy that later changes to the config's file cannot touch, and settle once on its quickest variant."""
    folder, providers = config.state / "models", config.inference.providers
    copy, choice = folder / f"{model.id}.model", folder / f"{'-'.join([model.id, *providers])}.variant"
    settled = choice.read_text() if choice.is_file() else None
    if settled not in model.manifest.variants:
        settled = model.fastest_variant(providers)
    try:
        folder.mkdir(exist_ok=True)
        if not copy.exists():
            model.save(copy)
        with suppress(OSError):
            write_bytes(choice, settled.encode())
    except OSError as error:
        log.warning("The model could not be copied to %s (%s), so it is read from %s.", folder, error, config.model)
        copy = config.model
    return copy, config.inference.variant or settled
