"""Running the real service on the simulated line."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spectrasort import read_spectra
from spectrasort.errors import SpectrasortError
from spectrasort.line.config import Config
from spectrasort.line.operator import Operator
from spectrasort.line.service import run_service
from spectrasort.line.setups import check_config
from spectrasort.model.file import Model
from spectrasort.simulation.assembly import assemble
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.simulation.judge import fates, report
from spectrasort.simulation.rig import Rig
from spectrasort.simulation.world import open_world
from spectrasort.spectra.spectra import Spectra

_IN_MEMORY = Path("/dev/shm")  # a pin must never wait for a disk
_LOOK_S, _STALLED_S = 0.1, 60.0


def spectra_for(config: Config) -> Spectra:
    data = config.simulation and config.simulation.data
    return read_spectra(data, trim=False) if data else simulated_cocoons(2000, seed=1)


@contextmanager
def assembled(config: Config, model: Model | None, spectra: Spectra) -> Iterator[tuple[Config, Rig, Spectra]]:
    """The config joined to a new machine, that machine, and the rows in the order in which it feeds them."""
    with tempfile.TemporaryDirectory(prefix="spectrasort-", dir=_IN_MEMORY if _IN_MEMORY.is_dir() else None) as folder:
        config, order = assemble(config, model, spectra, Path(folder))
        yield config, Rig(folder), spectra[order]


def simulate(
    config: Config, spectra: Spectra, source: object, watch: Callable[[dict[str, Any]], None] = lambda status: None
) -> dict[str, Any]:
    """Feed `spectra` until the config's number of items has passed, or a signal comes.

    Returns the judge's report, which is empty for a line that only collects.
    """
    sorter = check_config(config, source)
    with assembled(config, sorter.model, spectra) as (config, rig, fed_rows):
        status = dict[str, Any]()

        def attend(operator: Operator, stop: threading.Event) -> None:
            world, fed, moved_at = open_world(rig), 0, time.monotonic()
            unattended = rig.plan.items and not config.console.enabled
            status.update(operator.call("status"))
            take_references(operator, stop)
            while not stop.wait(_LOOK_S):
                status.update(operator.call("status"))
                watch(status)
                if fed != (fed := world.fed(time.monotonic_ns())):
                    moved_at = time.monotonic()
                if fed == rig.plan.items:
                    stop.set()
                elif unattended and time.monotonic() - moved_at > _STALLED_S and status["state"] != "sorting":
                    raise SpectrasortError(f"The simulated line stands still. {status['advice']}")

        run_service(config, source, attend)
        items = fates(rig, config.state, time.monotonic_ns())
        if sorter.model is None:
            return {}
        variant = status["variant"] if status["model"] == sorter.id else sorter.model.manifest.default_variant
        return report(rig, items, fed_rows, sorter.model, variant, sorter.lanes) | {"realtime": status["realtime"]}


def take_references(operator: Operator, stop: threading.Event) -> None:
    """Do what an operator would at the start of a shift."""
    for _ in "dark", "white":
        while (status := operator.call("status"))["state"] == "warming up" or not status["instrument"]:
            if status["state"] == "fault":
                raise SpectrasortError(status["advice"])
            if stop.wait(0.02):
                return
        if status["needs"]:
            operator.call(status["needs"])
