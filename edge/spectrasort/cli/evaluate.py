from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from spectrasort.cli.display import err, out, show_scores
from spectrasort.cli.options import (
    AsJson,
    AxisUnit,
    DataFile,
    GroupColumn,
    LabelColumn,
    ModelFile,
    OrderColumn,
    VariantName,
    print_json,
)
from spectrasort.extras import require_extra
from spectrasort.files import check_output
from spectrasort.model.copies import originals
from spectrasort.model.file import Model, load_model
from spectrasort.model.folds import group_numbers
from spectrasort.model.metrics import class_numbers, score
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_spectra, sources


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    output: Annotated[Path | None, Option("--output", "-o", help="An HTML report to write.")] = None,
    variant: VariantName = None,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    order: OrderColumn = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled spectra. Copies of its training spectra are left out, unless all rows are."""
    if output:
        require_extra("train", "A report")
        check_output(output, model_file, *sources([data]))
    model, given = load_model(model_file), read_spectra(data, unit=unit, label=label, group=group, trim=False)
    spectra, seen, cautions = _without_training_rows(model, given)
    truth, decisions = class_numbers(spectra, model.classes), model.predict(spectra, variant)
    scores = score(model.classes, truth, group_numbers(spectra), decisions, model.manifest.thresholds.protect)
    if output:
        write_evaluation = import_module("spectrasort_training.report.evaluation").write_evaluation
        write_evaluation(model, spectra, decisions, scores, output, variant=variant, order=order, cautions=cautions)
    if as_json:
        print_json(scores.model_dump() | {"rows_trained_on": seen})
    else:
        show_scores(str(data), scores, model.manifest)
        if output:
            out.print(f"\nWrote {output}")
    for caution in cautions:
        err.print(caution)


def _without_training_rows(model: Model, spectra: Spectra) -> tuple[Spectra, int, list[str]]:
    """Also how many there are, and what to say of them."""
    kept, trained_on = model.arrays("spectra")["values"].astype(float), model.manifest.validation.rows
    seen = originals(model.align(spectra), kept) >= 0
    if not seen.any():
        return spectra, 0, []
    if seen.all():
        return (
            spectra,
            len(seen),
            ["All these rows trained this model, which flatters it. `inspect` gives a fair estimate."],
        )
    cautions = [f"Left out, as duplicates of spectra that trained this model: {spectra.name_rows(seen)}."]
    if len(kept) < trained_on:
        cautions.append(
            f"The model keeps only {len(kept)} of its {trained_on} training rows, so others may flatter it."
        )
    return spectra[~seen], int(seen.sum()), cautions
