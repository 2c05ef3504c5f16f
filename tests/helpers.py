import csv
import time


def write_table(spectra, path):
    signals = [spectra.signal] * len(spectra) if spectra.signal else None
    named = {"label": spectra.labels, "group": spectra.groups, "signal": signals}
    named = {name: cells for name, cells in named.items() if cells is not None}
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow([*named, *spectra.wavelengths.tolist()])
        for *cells, values in zip(*named.values(), spectra.values.tolist(), strict=True):
            writer.writerow(cells + values)
    return path


def eventually(condition, patience_s=60, pause_s=0.01):
    """The first true value of `condition()`. The patience only ends a test that would hang."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause_s)
    return value
