"""How late valves fire: the service against a thread that sleeps, each at 100 items a second.

The two take turns, so that the service's real-time processes cannot hold the thread up.
"""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from held_out import model_and_spectra, table_arguments
from spectrasort.cli.simulate import sort_with_display
from spectrasort.journal.database import reading
from spectrasort.line.config import Simulation
from spectrasort.model.metrics import percentiles

RATE = 100


def service(model, spectra, items):
    with tempfile.TemporaryDirectory() as folder:
        sort_with_display(model, spectra, Simulation(rate=RATE, items=items), state=Path(folder))
        with reading(Path(folder)) as journal:
            return [late for (late,) in journal.execute("SELECT valve_late_us FROM items WHERE valve_late_us NOT NULL")]


def sleeping_thread(model, spectra, items):
    """One process: its main thread classifies, and another sleeps until each pulse is due and writes the pin."""
    late_us, pin, engine = [], os.memfd_create("pin"), model.engine()

    def valve():
        due = time.monotonic()
        for _ in range(items):
            due += random.uniform(0.9, 1.1) / RATE
            time.sleep(max(due - time.monotonic(), 0))
            os.write(pin, b"1")
            late_us.append(1e6 * (time.monotonic() - due))

    (thread := threading.Thread(target=valve)).start()
    while thread.is_alive():
        engine.outputs(spectra.values[:1])
        time.sleep(1 / RATE)
    return late_us


if __name__ == "__main__":
    parser = table_arguments(__doc__)
    parser.add_argument("--items", type=int, default=3000, help="in each turn")
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    model, spectra = model_and_spectra(options)
    for busy in 0, 2:
        loads = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
        found = {service: [], sleeping_thread: []}
        try:
            for _ in range(options.turns):
                for way, late_us in found.items():
                    late_us += way(model, spectra, options.items)
        finally:
            for load in loads:
                load.kill()
        ours, theirs = map(percentiles, found.values())
        ratio = theirs["p999"] / ours["p999"]
        print(f"{busy} busy processes: service {ours}, thread {theirs} µs; p99.9 is {ratio:.1f}× lower")
