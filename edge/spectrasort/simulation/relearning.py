"""The end of the demo: the simulated spectrometer changes, and an operator teaches the line again."""

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from spectrasort.errors import SpectrasortError
from spectrasort.line.config import AlarmSettings, Simulation
from spectrasort.line.operator import Operator
from spectrasort.line.service import run_service
from spectrasort.model.file import Model
from spectrasort.simulation.assembly import standard_config
from spectrasort.simulation.judge import fates
from spectrasort.simulation.rig import Conditions
from spectrasort.simulation.session import assembled, take_references
from spectrasort.spectra.spectra import Spectra

SHIFT_NM, LABELS_A_CLASS = 12, 5
_RATE, _WINDOW, _AFTERWARDS, _PATIENCE_S = 100, 50, 200, 30


def relearn(model: Model, spectra: Spectra, say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="spectrasort-") as folder:
        model.save(path := Path(folder, "demo.model"))
        config = standard_config(path, model.classes, Path(folder), Simulation(rate=_RATE), "belt")
        config = config.model_copy(update={"alarms": AlarmSettings(window=_WINDOW, most_fallback=1, stop=())})
        resumed_ns = list[int]()

        def attend(operator: Operator, stop: threading.Event) -> None:
            def until(command: str, key: str, reached: Callable[..., bool]) -> None:
                deadline = time.monotonic() + _PATIENCE_S
                while not (reached(operator.call(command)[key]) or stop.wait(0.02)):
                    if time.monotonic() > deadline:
                        raise SpectrasortError("The simulated line did not do what the demo expects.")

            rig.conditions = Conditions(shift_nm=SHIFT_NM)
            take_references(operator, stop)
            until("drift", "advice", lambda advice: advice == "references")
            operator.call("dark"), operator.call("white")
            until("drift", "advice", lambda advice: advice == "adapt")
            for label in model.classes:
                say(f"Captured {operator.call('capture', {'label': label, 'count': LABELS_A_CLASS})['taken']} {label}.")
            outcome = operator.call("adapt")
            say(f"Estimated error: {outcome['before']['value']:.0%} before, {outcome['after']['value']:.0%} after.")
            say(outcome["advice"])
            if outcome["model"]:
                operator.call("activate", {"name": outcome["model"]})
            operator.call("begin_lot", {"name": "afterwards"})
            resumed_ns.append(time.monotonic_ns())
            operator.call("resume")
            until("status", "items", lambda count: count >= _AFTERWARDS)
            stop.set()

        with assembled(config, model, spectra) as (config, rig, fed):
            run_service(config, "The demo", attend)
            truth = fed.require_labels()
            ends = Counter(
                "fell back" if fate.bin == config.fallback.name else "right" if fate.bin == truth[fate.row] else "wrong"
                for fate in fates(rig, config.state, time.monotonic_ns())
                if resumed_ns and fate.passage.enter_ns > resumed_ns[0]
            )
    bins = f"{ends['right']} went to the right bin, {ends['wrong']} to a wrong one, and {ends['fell back']} fell back"
    say(f"Of the next {ends.total()} items, {bins}.")
