"""How late valves fire at 100 items a second, with 20 consoles open and the journal being exported again and again.

A console here is a connection that asks what the page's Line tab asks, as often; the browsers would be on tablets.
The sleeping thread takes its turn under the same load. Its consoles are answered from a recording by another process,
which spares it their share of its interpreter.
"""

import itertools
import json
import multiprocessing
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from held_out import model_and_spectra, table_arguments
from lateness import RATE, sleeping_thread
from spectrasort.cli.simulate import sort_with_display
from spectrasort.console.server import serve_console
from spectrasort.console.settings import ConsoleSettings
from spectrasort.journal.database import reading
from spectrasort.line.config import Simulation
from spectrasort.model.metrics import percentiles

processes = multiprocessing.get_context("spawn")


def load(port, state, consoles, ready, stop, results, recording):
    """Sends back the last answers, how long each took, and how many exports were finished."""
    answers, waits_ms, exports = {}, [], 0

    def console(delay_s):
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            time.sleep(delay_s)
            for turn in itertools.count():
                for name in ["status", "spectrum", "drift"][: 2 if turn % 5 else 3]:
                    began = time.monotonic()
                    try:
                        connection.request("GET", f"/api/{name}")
                        body = (response := connection.getresponse()).read()
                    except (OSError, HTTPException):  # the service is starting or stopping
                        connection.close()
                        continue
                    if response.status == 200:
                        answers[name] = body
                        waits_ms.append(1000 * (time.monotonic() - began))
                if stop.wait(1):
                    return

    stand_in = serve_console(ConsoleSettings(port=port), "stand-in", lambda name, *_: json.loads(recording[name]))
    with stand_in if recording else nullcontext():
        for number in range(consoles):
            threading.Thread(target=console, args=[number / consoles], daemon=True).start()
        export = [
            sys.executable,
            "-m",
            "spectrasort",
            "journal",
            "export",
            state,
            "--unlabelled",
            "-o",
            state / "out.csv",
        ]
        ready.set()
        while not stop.wait(0.01):
            exports += subprocess.run(export, capture_output=True).returncode == 0
    results.put((answers, waits_ms, exports))


@contextmanager
def loaded(port, state, consoles, recording=None):
    ready, stop, results, answers = processes.Event(), processes.Event(), processes.SimpleQueue(), {}
    (process := processes.Process(target=load, args=[port, state, consoles, ready, stop, results, recording])).start()
    ready.wait()
    try:
        yield answers
    finally:
        stop.set()
        last, waits_ms, exports = results.get()
        process.join()
    if not (waits_ms and exports):
        sys.exit(f"There was no load: {len(waits_ms)} answers and {exports} exports. Try more --items.")
    answers.update(last)
    way = "thread" if recording else "service"
    print(f"  {way}: {exports} exports, {len(waits_ms)} answers in {percentiles(waits_ms)} ms")


def main():
    parser = table_arguments(__doc__)
    parser.add_argument("--items", type=int, default=6000, help="in each turn")
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--consoles", type=int, default=20)
    options = parser.parse_args()
    model, spectra = model_and_spectra(options)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    ours, theirs = [], []
    for _ in range(options.turns):
        with tempfile.TemporaryDirectory() as folder:
            state, simulation = Path(folder), Simulation(rate=RATE, items=options.items)
            with loaded(port, state, options.consoles) as recording:
                report = sort_with_display(model, spectra, simulation, state=state, console=ConsoleSettings(port=port))
            print(" ", {key: report[key] for key in ("held", "items_per_second", "misrouted", "fallback", "realtime")})
            with reading(state) as journal:
                ours += [
                    late for (late,) in journal.execute("SELECT valve_late_us FROM items WHERE valve_late_us NOT NULL")
                ]
            with loaded(port, state, options.consoles, recording):
                theirs += sleeping_thread(model, spectra, options.items)
    ours, theirs = percentiles(ours), percentiles(theirs)
    print(f"service {ours}, thread {theirs} µs; p99.9 is {theirs['p999'] / ours['p999']:.1f}× lower")


if __name__ == "__main__":
    main()
