import csv
import io
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from spectrasort.cli.options import AxisUnit, DataFile, ModelFile, VariantName
from spectrasort.errors import some
from spectrasort.files import as_cell, atomic_write, check_output
from spectrasort.model.file import load_model
from spectrasort.spectra.table import read_parts, sources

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
    model, verdicts, gaps, names = load_model(model_file), Counter[str](), list[object](), None
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for part in read_parts(data, unit=unit):
            labels, probabilities, own_verdicts, novelty = zip(*model.predict(part, variant), strict=True)
            named = {"label": part.labels, "group": part.groups} | part.metadata
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n")
            if names is None:
                names = [name for name, cells in named.items() if cells is not None and name.lower() not in _COLUMNS]
                writer.writerow(_COLUMNS + list(map(as_cell, names)))
            columns = [[""] * len(part) if (cells := named.get(name)) is None else _cells(cells) for name in names]
            shares = map("{:.6f}".format, probabilities)
            writer.writerows(zip(_cells(labels), shares, own_verdicts, *columns, strict=True))
            stream.write(text.getvalue().encode())
            verdicts.update(own_verdicts)
            places = np.arange(verdicts.total() - len(part), verdicts.total()) + 1 if part.lines is None else part.lines
            gaps += places[np.isnan(novelty)].tolist()
    print(
        f"{verdicts.total()} spectra:", ", ".join(f"{n} {name}" for name, n in verdicts.most_common()), file=sys.stderr
    )
    if gaps:
        place = "row" if part.lines is None else part.place
        print(f"{data}: missing or impossible values make these {place}s unknown: {some(gaps)}.", file=sys.stderr)


def _cells(texts: Iterable[str]) -> Iterable[str]:
    safe = {text: as_cell(text) for text in set(texts)}
    return map(safe.__getitem__, texts)
