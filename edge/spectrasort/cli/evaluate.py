import numpy as np

from spectrasort.cli.display import err, show_scores
from spectrasort.cli.options import (
    AsJson,
    AxisUnit,
    DataFile,
    GroupColumn,
    LabelColumn,
    ModelFile,
    VariantName,
    print_json,
)
from spectrasort.model.file import Model, load_model
from spectrasort.model.folds import group_numbers
from spectrasort.model.metrics import class_numbers, score
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_spectra


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    variant: VariantName = None,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled spectra."""
    model, spectra = load_model(model_file), read_spectra(data, unit=unit, label=label, group=group)
    truth, decisions = class_numbers(spectra, model.classes), model.predict(spectra, variant)
    scores = score(model.classes, truth, group_numbers(spectra), decisions, model.manifest.thresholds.protect)
    if seen := _rows_trained_on(model, spectra):
        err.print(
            f"At least {seen} of these rows trained this model, which flatters it. `inspect` gives a fair estimate."
        )
    if as_json:
        print_json(scores.model_dump() | {"rows_trained_on": seen})
    else:
        show_scores(str(data), scores, model.manifest)


def _rows_trained_on(model: Model, spectra: Spectra) -> int:
    trained = {row.tobytes() for row in model.arrays("spectra")["values"]}
    return sum(row.tobytes() in trained for row in model.align(spectra).astype(np.float32))
