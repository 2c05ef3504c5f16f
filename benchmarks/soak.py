"""The service for a long run: whether each item lands where the journal says, and whether its memory grows."""

import re
import sys
import tempfile
import time
from pathlib import Path

from held_out import model_and_spectra, table_arguments
from spectrasort.cli.display import show_simulation
from spectrasort.simulation.judge import report

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from running import RunningLine

LOOKS = 10


def private_mb(pid):
    """PSS would move with what other processes share."""
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def processor_s(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


parser = table_arguments(__doc__)
parser.add_argument("--rate", type=float, default=200)
parser.add_argument("--items", type=int, default=300_000)
options = parser.parse_args()
model, spectra = model_and_spectra(options)
with tempfile.TemporaryDirectory() as name:
    model.save(path := Path(name, "soak.model"))
    simulation, console = {"rate": options.rate, "items": options.items}, {"enabled": True, "port": 0}
    line = RunningLine(path, spectra, Path(name), simulation=simulation, console=console)
    line.start()
    try:
        line.take_references()
        for _ in range(LOOKS):
            pids = line.ask("status")["pids"]
            before = {process: processor_s(pid) for process, pid in pids.items()}
            time.sleep(span_s := options.items / options.rate / LOOKS)
            used = [
                f"{process} {private_mb(pid):.1f} MB, {(processor_s(pid) - before[process]) / span_s:.0%} of a core"
                for process, pid in pids.items()
            ]
            print(f"{line.ask('status')['items']:>7} items: {'; '.join(used)}", flush=True)
        while (status := line.ask("status"))["items"] < options.items and status["state"] == "sorting":
            time.sleep(0.1)
        line.stop()
        lanes = {name: name for name in model.classes}
        found = report(line.rig, line.fates(), line.fed, model, status["variant"], lanes)
    finally:
        line.close()
show_simulation(found | {"realtime": status["realtime"]})
print(f"{found['unrecorded']} items have no record")
