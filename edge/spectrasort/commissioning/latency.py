"""How quick a model is on this device, and how quick a line it allows."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from spectrasort.errors import InputError
from spectrasort.line.budget import check_timing
from spectrasort.line.config import Config
from spectrasort.line.exposures import time_needed_ms
from spectrasort.line.realtime import INSPECTION_PRIORITY, drop_priority, forbid_deep_sleep, raise_priority
from spectrasort.model.classifier import Classifier
from spectrasort.model.file import load_model
from spectrasort.model.metrics import percentiles
from spectrasort.spectra.signal import Signal

PACE_S = 0.005
_BINS = 12
_MARGIN = 2  # on the slowest decisions that were seen
_THROTTLING = {0: "under-voltage", 1: "frequency capped", 2: "throttled", 3: "temperature limit"}


def describe_device() -> dict[str, Any]:
    def read(pattern: str) -> str | None:
        with suppress(OSError, StopIteration):
            return next(Path("/").glob(pattern)).read_text().strip("\0\n ")
        return None

    names = [row.split(": ")[-1] for row in (read("proc/cpuinfo") or "").splitlines() if row.startswith("model name")]
    flags, millidegrees = read("sys/devices/platform/soc*/*firmware/get_throttled"), read("sys/class/thermal/*0/temp")
    since_boot = int(flags, 16) >> 16 if flags else 0
    return {
        "board": read("proc/device-tree/model") or next(iter(names), platform.machine()),
        "cores": os.cpu_count(),
        "governor": read("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        "temperature_c": millidegrees and int(millidegrees) / 1000,
        "throttling": flags and [name for bit, name in _THROTTLING.items() if since_boot >> bit & 1],
    }


def timer_lateness(calls: int) -> dict[str, Any]:
    """Of a plain sleep, at the service's priority. The service wakes early and waits out the rest."""
    forbid_deep_sleep()
    realtime = raise_priority(INSPECTION_PRIORITY)
    late_us = [took - 1000 for took in _times_us(lambda _: time.sleep(0.001), calls, 0)]
    drop_priority()
    return {"realtime": realtime, "late_us": percentiles(late_us)}


def measure_variant(path: Path, variant: str, providers: Sequence[str], calls: int) -> dict[str, Any]:
    """In a process of its own, so that the memory is this runtime's alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, path, variant, providers, calls).result()


def _measure(path: Path, variant: str, providers: Sequence[str], calls: int) -> dict[str, Any]:
    model = load_model(path).with_manifest(signal=Signal.COUNTS, percent=False)  # the stored spectra serve as counts
    rows, before = model.arrays("spectra")["values"].astype(float), _resident_mb()
    classifier = Classifier(model, model.wavelengths, unit=model.manifest.unit, variant=variant, providers=providers)
    decisions = [classifier.classify(row)[::2] for row in rows]
    memory_mb = _resident_mb() - before

    def decide(number: int) -> None:
        classifier.classify(rows[number % len(rows)])

    tight = _times_us(decide, calls, 0)
    raise_priority(INSPECTION_PRIORITY)
    paced = _times_us(decide, calls, PACE_S)
    drop_priority()
    exact = Classifier(model, model.wavelengths, unit=model.manifest.unit, variant="onnx-float")
    counts, edges = np.histogram(paced, np.geomspace(min(paced), max(paced) * 1.001, _BINS + 1))
    return {
        "variant": variant,
        "back_end": next(iter(providers), "ONNX Runtime" if variant.startswith("onnx") else "LiteRT"),
        "paced_us": percentiles(paced),
        "back_to_back_us": percentiles(tight),
        "size_kb": round(len(model.graph(variant)) / 1000, 1),
        "memory_mb": round(memory_mb, 1),
        "agreement": float(
            np.mean([exact.classify(row)[::2] == own for row, own in zip(rows, decisions, strict=True)])
        ),
        "histogram": {"edges_us": edges.round(1).tolist(), "counts": counts.tolist()},
    }


def line_limits(config: Config, decision_us: float) -> dict[str, Any]:
    """Each stage's time, and the most that the config's geometry allows with a decision this slow."""
    decision_ms, belt, lanes = _MARGIN * decision_us / 1000, config.belt, config.lanes.values()
    pulse_ms, lag_ms = max(lane.pulse_ms for lane in lanes), max(lane.lag_ms for lane in lanes)
    stages = {"debounce": config.gpio.debounce_ms, "light": time_needed_ms(config.spectrometer)}
    stages |= {"decision": decision_ms, "valve lag": lag_ms, "pulse": pulse_ms}
    if belt is None:
        assert config.indexed
        stages["settling"] = config.indexed.settle_ms
        cycle_ms = max(sum(stages.values()) - pulse_ms, 2 * lag_ms + pulse_ms, lag_ms + 2 * config.indexed.advance_ms)
        return {"stages_ms": stages, "belt_mm_s": None, "items_per_second": round(1000 / cycle_ms, 2)}
    inference, speed, too_fast = config.inference.model_copy(update={"budget_ms": decision_ms}), 0.0, 1e6
    while too_fast - speed > 0.01:
        trial = belt.model_copy(update={"speed_mm_s": (speed + too_fast) / 2})
        try:
            check_timing(config.model_copy(update={"belt": trial, "inference": inference}), "")
            speed = trial.speed_mm_s
        except InputError:
            too_fast = trial.speed_mm_s
    shortest, longest = belt.item_mm
    clear_of_jet = speed * pulse_ms / 2000 + belt.jet_mm / 2 + belt.doubt_mm - shortest / 2
    rate = speed / (longest + max(clear_of_jet, 2 * speed * config.gpio.debounce_ms / 1000, belt.doubt_mm))
    return {"stages_ms": stages, "belt_mm_s": int(speed), "items_per_second": round(min(rate, 1000 / decision_ms), 2)}


def _times_us(work: Callable[[int], None], calls: int, pause_s: float) -> list[float]:
    times = []
    for number in range(calls):
        if pause_s:
            time.sleep(pause_s)
        started = time.perf_counter()
        work(number)
        times.append(1e6 * (time.perf_counter() - started))
    return times


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
