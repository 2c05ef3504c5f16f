import csv
import io
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from spectrasort.cli.options import AxisUnit, DataFile, ModelFile, VariantName
from spectrasort.errors import some
from spectrasort.files import as_cell, atomic_write, check_output
from spectrasort.model.file import load_model
from spectrasort.spectra.table import read_parts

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
        check_output(output, model_file, data)
    model, verdicts, gaps = load_model(model_file), Counter[str](), list[int]()
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for number, part in enumerate(read_parts(data, unit=unit)):
            decisions, text = model.predict(part, variant), io.StringIO()
            named = {"label": part.labels, "group": part.groups} | part.metadata
            columns = {
                name: cells for name, cells in named.items() if cells is not None and name.lower() not in _COLUMNS
            }
            writer = csv.writer(text, lineterminator="\n")
            if number == 0:
                writer.writerow(_COLUMNS + list(map(as_cell, columns)))
            writer.writerows(
                (as_cell(decision.label), f"{decision.probability:.6f}", decision.verdict, *map(as_cell, cells))
                for decision, *cells in zip(decisions, *columns.values(), strict=True)
            )
            stream.write(text.getvalue().encode())
            verdicts.update(decision.verdict for decision in decisions)
            assert part.lines is not None
            gaps += part.lines[[np.isnan(decision.novelty) for decision in decisions]].tolist()
    print(
        f"{verdicts.total()} spectra:", ", ".join(f"{n} {name}" for name, n in verdicts.most_common()), file=sys.stderr
    )
    if gaps:
        print(f"{data}: missing or impossible values make these lines unknown: {some(gaps)}.", file=sys.stderr)
