"""Fitting every method to every division of a table."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from joblib import Parallel, delayed

from spectrasort.errors import InputError, some
from spectrasort.model.folds import class_counts, deal_folds
from spectrasort.model.metrics import score
from spectrasort.model.thresholds import Policy
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort_training.comparison.grid import Method
from spectrasort_training.comparison.trials import Plan, about_copies
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.graph import Graph
from spectrasort_training.report.study import Result, Study, microseconds_each
from spectrasort_training.rows import Job, Rows
from spectrasort_training.training import DEFAULT_CONFIDENCE, choose_device, make_policy
from spectrasort_training.validation import FOLDS, HeldOut


@dataclass(frozen=True, eq=False)
class _Trial:
    logits: Array
    measures: Array
    curves: dict[str, list[float]]
    selected: Array | None
    fit_s: float
    graph: Graph | None


def compare(
    spectra: Spectra,
    methods: Mapping[str, Method],
    plan: Plan,
    *,
    order: str | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    jobs: int = 1,
    device: str = "auto",
    progress: Callable[[float], None] = lambda share_done: None,
) -> Study:
    """A method that cannot be fitted to this table is left out with its reason. `jobs` changes no score."""
    classes, rows = labelled_rows(spectra, order)
    policy, device = make_policy(classes, {}, {}, confidence), choose_device(device)
    cautions = about_copies(spectra, rows)
    if lonely := np.array(classes)[np.count_nonzero(class_counts(rows.truth, rows.groups), axis=0) < 2].tolist():
        raise InputError(f"{spectra.source}: duplicate spectra join every group of class {some(lonely)}. Remove them.")
    tests = plan.tests(rows)
    trials = Parallel(min(jobs, len(methods) * len(tests)), return_as="generator")(
        delayed(_try)(method, rows, test, spectra.signal, Job(plan.seed + number, device), keep_graph=not number)
        for method in methods.values()
        for number, test in enumerate(tests)
    )
    done: dict[str, list[_Trial]] = {name: [] for name in methods}
    failures = {}
    for number, (trial, (name, _)) in enumerate(zip(trials, product(methods, tests), strict=True)):
        if isinstance(trial, str):
            failures[name] = trial
        else:
            done[name].append(trial)
        progress((number + 1) / (len(methods) * len(tests)))
    if len(failures) == len(methods):
        raise InputError("\n".join(f"{spectra.source}: {reason}" for reason in dict.fromkeys(failures.values())))
    results = [
        _result(name, method, done[name], rows, tests, policy, plan.seed)
        for name, method in methods.items()
        if name not in failures
    ]
    results.sort(key=lambda result: -round(result.scores.balanced_accuracy.value, 12))
    validation = [plan.describe(rows, tests), *_method_of_testing(results)]
    study = Study(spectra, classes, rows, results, confidence, validation, (), failures, order)
    return replace(study, cautions=cautions + _cautions(study, plan))


def _try(method: Method, rows: Rows, test: Array, signal: Signal | None, job: Job, *, keep_graph: bool) -> _Trial | str:
    started = time.process_time()
    try:
        fit = method.fit(rows[~test], signal, job)
    except InputError as error:
        return str(error)
    spent, graph, values = time.process_time() - started, fit.graph, rows.values[test]
    if not np.isfinite(logits := graph.logits(values)).all():
        return "Its class scores are not all numbers. Add a standardise step."
    return _Trial(logits, graph.measures(values), fit.curves, fit.selected, spent, graph if keep_graph else None)


def _result(
    name: str, method: Method, trials: Sequence[_Trial], rows: Rows, tests: list[Array], policy: Policy, seed: int
) -> Result:
    tested = np.concatenate([np.flatnonzero(test) for test in tests])
    in_order = np.argsort(tested, kind="stable")
    tested, graph = tested[in_order], trials[0].graph
    truth, groups = rows.truth[tested], rows.groups[tested]
    held_out = HeldOut(
        np.concatenate([trial.logits for trial in trials])[in_order],
        np.concatenate([trial.measures for trial in trials])[in_order],
        truth,
        deal_folds(truth, groups, FOLDS, seed),  # for calibration: after one round of folds, those same folds
    )
    decisions = held_out.decisions(policy)
    assert graph is not None
    return Result(
        name=name,
        recipe=method.model_dump(mode="json"),
        scores=score(policy.classes, truth, groups, decisions),
        tested=tested,
        decisions=decisions,
        probabilities=held_out.probabilities(policy),
        graph=graph,
        unseen=np.flatnonzero(tests[0]),
        predict_us=microseconds_each(graph.logits, rows.values[tests[0]]),
        fit_s=float(np.mean([trial.fit_s for trial in trials])),
        curves=[trial.curves for trial in trials if trial.curves],
        selected=[trial.selected for trial in trials if trial.selected is not None],
    )


def _cautions(study: Study, plan: Plan) -> list[str]:
    cautions = {
        "No method can be told from guessing. Check the labels, or measure more items.": not study.beats_chance,
        "There is no group column, so each row counts as its own item. Repeats of one item would flatter this.": (
            study.spectra.groups is None
        ),
        "This split trains on the unusual items and tests on the ordinary ones, so it flatters every method. "
        "Use folds to estimate how a model will do on the line.": plan.split in ("kennard-stone", "spxy"),
    }
    return [caution for caution, applies in cautions.items() if applies]


def _method_of_testing(results: Sequence[Result]) -> list[str]:
    choosing = (
        "Every method was given the same rows to train on and to be tested on. The best was picked by these same "
        "scores, so its own is a little optimistic: train it, and evaluate that model on new items."
    )
    return [
        "Preprocessing, band selection, augmentation and tuning were fitted again each time, on the training rows "
        "alone. Each row's probability was calibrated on tested rows of other groups. The table was searched for "
        "duplicate spectra, rounded ones too, and a duplicate stays with its original.",
        *[choosing] * (len(results) > 1),
        "The intervals allow for the luck of which items were measured. They do not allow for another season, supplier "
        "or instrument.",
        "Prediction time is for one spectrum at best, in Python on the computer that made this page. An exported "
        "model is faster.",
    ]
