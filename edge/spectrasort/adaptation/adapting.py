"""Choosing between a new classifier, new novelty limits alone, and the current model."""

import math

import numpy as np

from spectrasort.adaptation.evidence import support
from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.material import Material, gather
from spectrasort.adaptation.network import Network
from spectrasort.adaptation.outcome import Adaptation, Method, Reason
from spectrasort.adaptation.span import measured, narrowed
from spectrasort.adaptation.trial import CLEARLY, Tested, Trial, uncorrected
from spectrasort.adaptation.writing import child_of, without_failing_int8
from spectrasort.errors import InputError, some
from spectrasort.model.file import Model
from spectrasort.model.manifest import Share
from spectrasort.model.metrics import balanced_weights, share
from spectrasort.model.thresholds import softmax
from spectrasort.spectra.resample import describe_range
from spectrasort.spectra.spectra import Array, Spectra

_USUAL_UNKNOWN, _TIE = 0.015, 1e-9
_MOST_NOVELTY_ROWS = 150
_BENEFIT_OF_DOUBT = 25  # over the number of labels: ten cannot prove that a fair model beats guessing, but thirty must
_SUSPECT = 0.1  # a held-out probability of its own label
_ERRORS_TO_COMPARE = 12  # with fewer, even halving them cannot be told from luck


def adapt(
    model: Model, labelled: Spectra, unlabelled: Spectra | None = None, *, method: Method | str = Method.AUTO
) -> Adaptation:
    """Adapt to the material of a few `labelled` spectra. `unlabelled` are more of it, in any class shares."""
    if method not in list(Method):
        raise InputError(f"There is no method {method}. Choose {' or '.join(m.value for m in Method)}.")
    parent, model, opened = model, narrowed(model, labelled), Network.of(model)
    own, network = opened.correction, uncorrected(opened)
    material = gather(model, own, labelled, unlabelled)
    few, trial = material.few, Trial(network, model.manifest, material, Method(method))
    seen = np.vstack([few.values, material.stream[:_MOST_NOVELTY_ROWS]])
    logits, novelty = network.logits(few.values), network.engine.outputs(seen)[1]
    if model is not parent:
        novelty[:] = np.inf  # the current model refuses such spectra
    before = _error(logits, novelty[: len(few)], few)
    reason, tested = _choose(trial, material, logits, before, ~(novelty <= 1))

    after, notes, more = _error(tested.logits, tested.novelty, few), material.notes + _cautions(material, model), 0
    if reason in (Reason.BETTER, Reason.LIMITS_ONLY):
        model = child_of(model, own, material, tested, trial.fit.likeness if reason is Reason.BETTER else None)
        if model.manifest.span != parent.manifest.span:
            notes.append(
                f"The model now reads {describe_range(model.wavelengths[measured(model)], model.manifest.unit)}."
            )
        model, left_out = without_failing_int8(model, own.undo(material.stream))
        model, notes = model.with_manifest(lineage=(*parent.manifest.lineage, parent.id)), notes + left_out
    else:
        model, more = parent, _more_labels(few, min(before.value, after.value), reason)
    if (suspect := softmax(tested.logits)[np.arange(len(few)), few.truth] < min(_SUSPECT, 1 / len(few))).any():
        notes.append(f"Check the label on {material.named.name_rows(suspect)}: the spectrum looks like another class.")
    return Adaptation(model, reason, before, after, len(few), len(material.stream), more, tuple(notes))


def _choose(trial: Trial, material: Material, logits: Array, before: Share, unknown: Array) -> tuple[Reason, Tested]:
    """`logits`, `before` and `unknown` are the current model's."""
    few, tested = material.few, trial.adapted()
    if material.fitted:
        return Reason.ALREADY_FITTED, tested
    current, adapted = support(logits, few.truth), support(tested.logits, few.truth)
    right, was_right = (each.argmax(axis=1) == few.truth for each in (tested.logits, logits))
    mended = right.sum() - was_right.sum() > 2 * np.sqrt((right != was_right).sum())  # McNemar's test
    holds = not mended and (trial.fit.holds or current > adapted + CLEARLY)
    if (current if holds else adapted) < 1 - _BENEFIT_OF_DOUBT / max(len(few), 10):
        return Reason.NOT_LEARNT, tested
    if not holds and _error(tested.logits, tested.novelty, few).value <= before.value + _TIE:
        return Reason.BETTER, tested
    usual = _USUAL_UNKNOWN * len(unknown)
    if unknown.sum() > usual + 2 * np.sqrt(usual):
        widened = trial.with_new_limits()
        if _error(logits, widened.novelty, few).value <= before.value + _TIE:
            return Reason.LIMITS_ONLY, widened
    return Reason.NO_GAIN, tested


def _error(logits: Array, novelty: Array, few: Labelled) -> Share:
    return share((logits.argmax(axis=1) != few.truth) | ~(novelty <= 1), few.groups, balanced_weights(few.truth))


def _more_labels(few: Labelled, error: float, reason: Reason) -> int:
    """Of each class. Where the model holds, enough to show a halving of its error."""
    rows = _ERRORS_TO_COMPARE * (len(few) + 2) / (error * len(few) + 1) if reason is Reason.NO_GAIN else 2 * len(few)
    return 5 * max(1, math.ceil((rows - len(few)) / few.class_count / 5))


def _cautions(material: Material, model: Model) -> list[str]:
    missing = [name for name, count in zip(model.classes, material.few.counts, strict=True) if not count]
    return [f"No row is labelled {some(missing)}, so the estimates leave that out."] if missing else []
