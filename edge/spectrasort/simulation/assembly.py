"""Building the simulated machine that a config describes, and a config for a machine that suits a model."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from spectrasort.errors import InputError
from spectrasort.line.config import Config, Simulation, valve_of
from spectrasort.model.classifier import require_signal
from spectrasort.model.file import Model
from spectrasort.schema import validate
from spectrasort.simulation.rig import BeltPlan, Plan, Valve
from spectrasort.simulation.spectrometer import DARK_COUNTS, MASKED_PIXELS
from spectrasort.spectra.resample import convert
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array, Spectra

FULL_SCALE = 65535.0
_PITCH_MM, _ITEM_MM, _VALVE_SPACING_MM = 20.0, 14.0, 40.0  # a belt 70 % full
_LAG_MS, _PULSE_MS, _DECISION_MS = 2.0, 2.0, 60.0
_WHITE_LEVEL = 0.7


def standard_config(
    model: Path, classes: tuple[str, ...], state: Path, simulation: Simulation, machine: str, variant: str | None = None
) -> Config:
    """The line on which rates are measured: `machine` is belt, encoder or indexed. Each class has a valve."""
    speed = simulation.rate * _PITCH_MM
    lanes: dict[str, dict[str, Any]] = {
        name: {"pin": 10 + number, "classes": [name], "lag_ms": _LAG_MS, "pulse_ms": 25.0}
        for number, name in enumerate(classes)
    }
    gpio = {"driver": "simulated", "debounce_ms": 0.2, "photo_eye": {"pin": 0}}
    content: dict[str, Any] = {
        "name": "simulated",
        "model": model.absolute(),
        "state_dir": state.absolute(),
        "spectrometer": {"driver": "simulated", "exposure_ms": 1, "latency_ms": 0.3, "buffered_frames": 1},
        "gpio": gpio | {name: {"pin": pin} for pin, name in enumerate(("feeder", "ready", "fault", "shutter"), 1)},
        "lanes": lanes,
        "fallback": {"name": "_".join(["fallback", *["lane"] * ("fallback" in classes)])},
        "inference": {"variant": variant},
        "references": {"warm_up_minutes": 0, "expire_hours": 1e6, "settle_ms": 5},
        "alarms": {"stop": []},
        "console": {"enabled": False},
        "simulation": simulation,
    }
    if machine == "indexed":
        content["indexed"] = {"settle_ms": 2, "advance_ms": 2, "retry_ms": 500 + 2000 / simulation.rate}
    else:
        content["belt"] = {
            "speed_mm_s": speed,
            "item_mm": [_ITEM_MM, _ITEM_MM],
            "feeder_to_eye_mm": 2 * _ITEM_MM + speed * 0.04,
            "beam_mm": 1,
            "jet_mm": 1,
            "tolerance_mm": 0.5,
        }
        for number, lane in enumerate(lanes.values()):
            lane.update(
                pulse_ms=_PULSE_MS, distance_mm=_ITEM_MM + speed * _DECISION_MS / 1000 + number * _VALVE_SPACING_MM
            )
    if machine == "encoder":
        content["belt"]["mm_per_tick"], content["gpio"]["encoder"] = 0.4, {"pin": 5}
    return validate(Config, content, "The simulated line")


def assemble(config: Config, model: Model | None, spectra: Spectra, folder: Path) -> tuple[Config, Array]:
    """Set up the rig in `folder`. Returns the config joined to it, and the order in which rows are fed."""
    simulation, belt, exposure_ms = config.simulation, config.belt, config.spectrometer.exposure_ms
    assert simulation
    if not (config.gpio.feeder and config.optics):
        raise InputError("A simulated line needs gpio.feeder, and gpio.shutter or gpio.lamp for its dark.")
    if simulation.speeds and not (config.gpio.encoder and any(share for _, share in simulation.speeds)):
        raise InputError("simulation.speeds needs an encoder, and a belt that moves some of the time.")
    if (gaps := ~np.isfinite((model.align(spectra) if model else spectra.values).sum(axis=1))).any():
        raise InputError(f"{spectra.source}: missing values on {spectra.name_rows(gaps)}. Remove those rows.")
    order = np.random.default_rng(simulation.seed).permutation(len(spectra))
    signal = require_signal(model) if model else config.collecting.signal if config.collecting else None
    percent = model.manifest.percent if model and spectra.percent is None else spectra.percent
    items, empty, full_scale = _light(signal, bool(percent), np.nan_to_num(spectra.values[order]), simulation.light)
    wavelengths = convert(spectra.wavelengths, spectra.unit, Unit.NM)
    np.savez(
        folder / "light.npz",
        items=np.pad(items, ((0, 0), (0, MASKED_PIXELS))) / exposure_ms,
        empty=np.pad(empty, (0, MASKED_PIXELS)) / exposure_ms,
        wavelengths=np.append(
            wavelengths, wavelengths.max() + np.ptp(wavelengths) / len(wavelengths) * np.arange(2, 6)
        ),
        full_scale=full_scale,
    )
    belt_plan = belt and BeltPlan(
        speeds=simulation.speeds,
        pitch_mm=belt.speed_mm_s / simulation.rate,
        item_mm=sum(belt.item_mm) / 2,
        **belt.model_dump(include={"speed_mm_s", "eye_to_beam_mm", "beam_mm", "jet_mm", "mm_per_tick"}),
    )
    if belt_plan and belt_plan.item_mm > 0.85 * belt_plan.pitch_mm:
        raise InputError(
            f"At {simulation.rate:g} a second, items of {belt_plan.item_mm:g} mm would touch. Lower the rate."
        )
    plan = Plan(
        start_ns=time.monotonic_ns(),
        belt=belt_plan,
        fetch_ms=max(1000 / simulation.rate - 21, 5),
        pins={name: str(number) for number, name in enumerate(config.outputs | config.optics)},
        valves={
            name: Valve(
                pin=valve_of(name), distance_mm=lane.distance_mm or 0, lag_ms=lane.lag_ms, pulse_ms=lane.pulse_ms
            )
            for name, lane in config.lanes.items()
        },
        fallback=config.fallback.name,
        labels=[""] * len(order) if spectra.labels is None else spectra.labels[order].tolist(),
        **simulation.model_dump(include={"seed", "items", "shot_noise", "round_counts"}),
    )
    (folder / "plan.json").write_text(plan.model_dump_json())
    joined = {"options": {"rig": str(folder)}}
    white_ms = config.references.white_exposure_ms or exposure_ms * _WHITE_LEVEL * full_scale / empty.max()
    changes = {
        "gpio": config.gpio.model_copy(update=joined),
        "spectrometer": config.spectrometer.model_copy(update=joined),
        "references": config.references.model_copy(update={"white_exposure_ms": min(white_ms, 50 * exposure_ms)}),
    }
    return config.model_copy(update=changes), order


def _light(signal: Signal | None, percent: bool, values: Array, level: float) -> tuple[Array, Array, float]:
    """Net counts of each item and of the empty beam, and the detector's full scale.

    The lamp is set so that the brightest item reaches `level` of full scale, however far that overdrives the white.
    """
    if signal is Signal.COUNTS:
        peak = max(values.max(), 1)
        return values, np.full(values.shape[1], peak), max(FULL_SCALE, DARK_COUNTS + peak / level)
    shares = 10.0 ** -values.clip(-6, 12) if signal is Signal.ABSORBANCE else values / (100 if percent else 1)
    lamp = 1 - 0.6 * np.linspace(-1, 1, values.shape[1]) ** 2
    lamp *= level * (FULL_SCALE - DARK_COUNTS) / max((shares * lamp).max(), 1e-12)
    return shares * lamp, lamp, FULL_SCALE
