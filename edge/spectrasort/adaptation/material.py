"""The rows that an adaptation learns from, checked and on the model's grid."""

from dataclasses import dataclass

import numpy as np

from spectrasort.adaptation.correction import matching
from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import Correction
from spectrasort.adaptation.span import measured, within_span
from spectrasort.adaptation.view import View, reference, views_of
from spectrasort.errors import InputError
from spectrasort.model.copies import originals
from spectrasort.model.decision import faults, plateaus
from spectrasort.model.file import Model
from spectrasort.model.folds import group_numbers
from spectrasort.model.metrics import class_numbers
from spectrasort.model.novelty import Ordinary
from spectrasort.spectra.spectra import Array, Spectra

MOST_LABELLED, MOST_UNLABELLED, LEAST_LABELLED = 2000, 600, 3
_MOST_OLD_ROWS = 600
_STRAY = 25  # times the usual distance in shape


@dataclass(frozen=True, eq=False)
class Material:
    """All values have been through the model's own correction."""

    old: Labelled
    views: list[View]
    few: Labelled
    named: Spectra
    """The rows of `few`, as the user knows them."""
    stream: Array
    """Shuffled."""
    fitted: bool
    """Whether the model was fitted to the labelled rows, so that they cannot judge it."""
    notes: list[str]


def thinned(unlabelled: Spectra) -> Spectra:
    """As many rows as are of use, spread evenly."""
    return unlabelled[np.linspace(0, len(unlabelled) - 1, min(len(unlabelled), MOST_UNLABELLED)).round().astype(int)]


def most_old_rows(model: Model) -> int:
    return max(_MOST_OLD_ROWS, 10 * len(model.classes))


def stored_rows(model: Model) -> Labelled:
    """In float32, as they are stored: they are the largest thing in memory."""
    stored = model.arrays("spectra")
    values = within_span(model, stored["values"]) if model.manifest.span else stored["values"]
    return Labelled(values, stored["truth"], stored["groups"], len(model.classes))


def gather(model: Model, correction: Correction, labelled: Spectra, unlabelled: Spectra | None) -> Material:
    stored, few, notes = stored_rows(model), _labelled(model, labelled), []
    old = stored.sample(most_old_rows(model))
    known, stream = originals(few.values, stored.values) >= 0, few.values[:0]
    del stored
    if unlabelled is not None and len(unlabelled):
        stream = np.random.default_rng(0).permutation(model.align(thinned(unlabelled)))
    offered, stream = len(stream), stream[~_faulty(model, stream, few.values)]

    fitted = bool((~known).sum() < LEAST_LABELLED and known.any())
    if known.any() and not fitted:
        notes.append(f"Left out, as the model was fitted to them: {labelled.name_rows(known)}.")
        few, labelled = few[~known], labelled[~known]
    if len(few) < LEAST_LABELLED:
        raise InputError(
            f"{labelled.source} has {len(few)} labelled spectra, too few to test on. Label five of each class."
        )
    # A held-out row must not be in the stream.
    repeated = originals(stream, np.vstack([few.values, old.values])) >= 0
    old = old.holding(correction(old.values))
    views = views_of(old)
    few, stream = few.holding(correction(few.values)), correction(stream[~repeated])

    odd, strays = _strays(model, old, reference(views), few.values, stream)
    if odd.any() and (~odd).sum() >= LEAST_LABELLED:
        notes.append(f"Left out, as quite unlike the other labelled spectra: {labelled.name_rows(odd)}.")
        few, labelled = few[~odd], labelled[~odd]
    if unused := offered - int(repeated.sum()) - int((~strays).sum()):
        notes.append(f"Left out {unused} of {offered} unlabelled spectra, as faulty or unlike the labelled ones.")
    if len(np.unique(few.groups)) < 2:
        notes.append("The labelled rows are all of one group, so the estimate holds for that group alone.")
        few = Labelled(few.values, few.truth, group_numbers(Spectra(few.values, model.wavelengths)), few.class_count)
    return Material(old, views, few, labelled, stream[~strays], fitted, notes)


def _labelled(model: Model, spectra: Spectra) -> Labelled:
    if not 0 < len(spectra) <= MOST_LABELLED:
        raise InputError(f"{spectra.source} has {len(spectra)} rows. Adapt on up to {MOST_LABELLED}; with more, train.")
    values, truth = model.align(spectra), class_numbers(spectra, model.classes)
    if (faulty := _faulty(model, values, values)).any():
        raise InputError(
            f"{spectra.source}: a flat, saturated or incomplete spectrum on {spectra.name_rows(faulty)}. "
            "Measure again, or remove the rows."
        )
    return Labelled(values, truth, group_numbers(spectra), len(model.classes))


def _faulty(model: Model, values: Array, usual: Array) -> Array:
    values, usual = values[:, measured(model)], usual[:, measured(model)]
    return np.asarray(np.any(list(faults(values, float(np.median(plateaus(usual)))).values()), axis=0))


def _strays(model: Model, old: Labelled, view: View, few: Array, stream: Array) -> tuple[Array, Array]:
    """A line also sees stones, doubles and an empty beam. Learning from them would make them ordinary."""
    ordinary = Ordinary.fit(old.values, model.manifest.signal)
    # Each band's median is not a spectrum, but the rows nearest to it are.
    core = few[np.argsort(np.abs(few - np.median(few, axis=0)).sum(axis=1))[: max(2, 3 * len(few) // 4)]]
    correction = matching(view, old, core, core.mean(axis=0), old.values.mean(axis=0))
    ours, theirs = (ordinary.measures(correction(rows)) for rows in (few, stream))
    reach = _STRAY * max(np.median(ours[:, 0]), 1)
    odd = ours[:, 0] > 4 * reach
    light = ours[~odd, 1:].max(axis=0).clip(1 / 1.25) * 1.25
    return odd, (theirs[:, 0] > reach) | (theirs[:, 1:] > light).any(axis=1)
