"""What `compare --target` reads and shows."""

import re
from pathlib import Path

from spectrasort.cli.display import err, out, table
from spectrasort.cli.options import print_json
from spectrasort.errors import InputError
from spectrasort_training.comparison.transfer import Curves
from spectrasort_training.report.page import write_curves


def parse_counts(text: str | None) -> list[int]:
    if text and not re.fullmatch(r"\s*\d{1,6}([\s,]+\d{1,6}){0,19}\s*", text):
        raise InputError(f"--counts {text}: give up to 20 numbers of labelled rows a class, such as 5,10,20.")
    return list(map(int, re.findall(r"\d+", text or "")))


def show_curves(curves: Curves, title: str, output: Path | None, *, as_json: bool) -> None:
    if output:
        write_curves(curves.counts, curves.accuracies, curves.notes, title, output)
    if as_json:
        print_json(vars(curves) | {"accuracies": {name: values.tolist() for name, values in curves.accuracies.items()}})
        return
    out.print("Mean balanced accuracy on the target, by labelled rows of each class")
    rows = [(name, *(f"{mean:.1%}" for mean in values.mean(axis=0))) for name, values in curves.accuracies.items()]
    out.print(table(["method", *map(str, curves.counts)], rows))
    out.print(f"\nWrote {output}" if output else "\nAdd -o REPORT.html for the curves.")
    for note in curves.notes:
        err.print(note)
