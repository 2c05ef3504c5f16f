import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from spectrasort.cli.options import AxisUnit, DataFile, ModelFile, VariantName
from spectrasort.errors import some
from spectrasort.files import as_cell, atomic_write, check_output
from spectrasort.model.file import load_model
from spectrasort.parallel import spread
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_parts, sources
from spectrasort.spectra.writing import csv_bytes
from spectrasort.verdict import Verdict

_COLUMNS = ["predicted", "probability", "verdict"]


def predict(
    model_file: ModelFile,
    data: DataFile,
    output: Annotated[Path | None, Option("--output", "-o", help="The CSV to write. Default: standard output.")] = None,
    variant: VariantName = None,
    unit: AxisUnit = None,
) -> None:
    """Write each spectrum's likeliest class, its probability and its verdict, then the row's named columns."""
    if output:
        check_output(output, model_file, *sources([data]))
    model, parts = load_model(model_file), read_parts(data, unit=unit)
    first = next(parts)
    names = [name for name in _named(first) if name.lower() not in _COLUMNS]

    def decide(part: Spectra) -> tuple[bytes, Counter[Verdict], list[object]]:
        labels, probabilities, verdicts, novelty = zip(*model.predict(part, variant), strict=True)
        named, shares = _named(part), map("{:.6f}".format, probabilities)
        columns = [_cells(named.get(name, [""] * len(part))) for name in names]
        places = np.arange(len(part)) + 1 if part.lines is None else part.lines
        rows = zip(_cells(labels), shares, verdicts, *columns, strict=True)
        return csv_bytes(rows), Counter(verdicts), places[np.isnan(novelty)].tolist()

    total, gaps = Counter[Verdict](), list[object]()
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for text, verdicts, unreadable in spread(decide, chain([first], parts)):
            stream.write(text if total else csv_bytes([[*_COLUMNS, *map(as_cell, names)]]) + text)
            total += verdicts
            gaps += unreadable
    print(f"{total.total()} spectra:", ", ".join(f"{n} {name}" for name, n in total.most_common()), file=sys.stderr)
    if gaps:
        place = "row" if first.lines is None else first.place
        print(f"{data}: missing or impossible values make these {place}s unknown: {some(gaps)}.", file=sys.stderr)


def _named(part: Spectra) -> dict[str, Iterable[str]]:
    columns = {"label": part.labels, "group": part.groups} | part.metadata
    return {name: cells.tolist() for name, cells in columns.items() if cells is not None}


def _cells(texts: Iterable[str]) -> Iterable[str]:
    safe = {text: as_cell(text) for text in set(texts)}
    return map(safe.__getitem__, texts)
