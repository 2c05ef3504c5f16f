"""The report on one saved model and a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError
from spectrasort.model.file import Model
from spectrasort.model.folds import group_numbers
from spectrasort.model.manifest import Scores
from spectrasort.model.metrics import class_numbers
from spectrasort.spectra.spectra import Spectra, complete
from spectrasort.verdict import Decision
from spectrasort_training.dataset import series_of
from spectrasort_training.exporting import graph_of
from spectrasort_training.recipe import selected_wavelengths
from spectrasort_training.report.page import write_report
from spectrasort_training.report.study import Result, Study, microseconds_each
from spectrasort_training.rows import Rows


def write_evaluation(
    model: Model,
    spectra: Spectra,
    decisions: Sequence[Decision],
    scores: Scores,
    path: Path,
    *,
    variant: str | None = None,
    order: str | None = None,
    cautions: Sequence[str] = (),
) -> None:
    manifest, values, graph = model.manifest, model.align(spectra), graph_of(model)
    truth, series = class_numbers(spectra, model.classes), None if order is None else series_of(spectra, order)
    rows = Rows(values, model.wavelengths, truth, group_numbers(spectra), len(model.classes), series)
    if not len(drawable := np.flatnonzero(complete(values))):
        raise InputError(f"{spectra.source}: every row has missing or infinite values, so there is nothing to draw.")
    engine, selected = model.engine(variant), selected_wavelengths(graph.steps)
    curves = {name: losses.tolist() for name, losses in model.arrays("curves").items()}
    result = Result(
        name=Path(model.source).name,
        recipe=manifest.recipe,
        scores=scores,
        tested=np.arange(len(rows)),
        decisions=decisions,
        probabilities=engine.outputs(values)[0],
        graph=graph,
        unseen=drawable,
        predict_us=microseconds_each(engine.outputs, values[drawable], 200),
        curves=[curves] if curves else [],
        selected=[] if selected is None else [selected],
    )
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in scores.verdicts.items())
    protected = [
        f"Of the protected class {name}, {loss} was sorted as another class; "
        f"{1 - manifest.thresholds.protect[name].share:.1%} is allowed."
        for name, loss in scores.losses.items()
    ]
    validation = [
        f"Model {model.id} decided each of the {scores.rows} rows, in {scores.groups} groups, as it would on the line. "
        f"Nothing was fitted to them. Their verdicts: {verdicts}.",
        *protected,
        "Each row was checked against the training spectra that the model keeps, for exact and rounded duplicates. "
        "Another scan of an item that trained the model cannot be recognised, and would flatter these scores.",
        f"For comparison, cross-validation on its {manifest.validation.rows} training rows gave the model a balanced "
        f"accuracy of {manifest.validation.balanced_accuracy}.",
        f"Prediction time is for one spectrum at best, in the {variant or manifest.default_variant} graph, on the "
        "computer that made this page.",
    ]
    if spectra.groups is None:
        cautions = [*cautions, "There is no group column. If rows repeat an item, the intervals are too narrow."]
    spectra = replace(spectra, unit=manifest.unit, signal=manifest.signal or spectra.signal)
    study = Study(
        spectra, model.classes, rows, [result], manifest.thresholds.confidence, validation, cautions, {}, order
    )
    write_report(study, f"{result.name} evaluated on {Path(spectra.source).name or spectra.source}", path)
