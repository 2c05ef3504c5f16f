"""From a tested adaptation to a whole model, which can be adapted and exported again."""

from dataclasses import replace

import numpy as np

from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.material import Material, most_old_rows, stored_rows
from spectrasort.adaptation.network import Correction
from spectrasort.adaptation.span import measured
from spectrasort.adaptation.trial import Tested
from spectrasort.model.decision import Rule, measure_exposure, measure_noise
from spectrasort.model.file import Model
from spectrasort.model.manifest import INT8_AGREEMENT, Manifest, Thresholds
from spectrasort.model.metrics import score
from spectrasort.model.thresholds import fit_ceiling, prior_bias, rows_needed, softmax
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Verdict

_MOST_HELD_OUT_ROWS, _MOST_CHECKED_ROWS = 100, 300


def child_of(model: Model, own: Correction, material: Material, tested: Tested, likeness: Correction | None) -> Model:
    """`own` is the parent's correction. `likeness` takes new spectra to old ones, unless the classifier is kept."""
    manifest, few = model.manifest, material.few
    tensors = {f"novelty.{name}": tensor for name, tensor in tested.ordinary.tensors().items()}
    old, held_out = _to_keep(model)
    if likeness:
        network = replace(tested.network, correction=own.then(tested.network.correction))
        tensors |= network.shifted(prior_bias(manifest.prior)).tensors()
        old = old.holding(own.then(likeness).undo(own(old.values)))
    probabilities = softmax(tested.logits + prior_bias(manifest.prior))
    thresholds = _thresholds(manifest, probabilities, few.truth)
    decisions = Rule(model.classes, thresholds).decide_all(probabilities, tested.novelty)
    new = own.undo(np.vstack([few.values, material.stream[:_MOST_CHECKED_ROWS]]))
    exposure = measure_exposure(np.vstack([old.values, new]), measure_noise(new))
    beyond = int((~measured(model)).sum())  # those bands are all equal
    plateau = max(exposure.longest_plateau + beyond, manifest.exposure.longest_plateau)
    child = model.with_slots(tensors).with_manifest(
        thresholds=thresholds,
        exposure=exposure.model_copy(update={"longest_plateau": plateau}),
        validation=score(model.classes, few.truth, few.groups, decisions, thresholds.protect),
    )
    stored = {
        "values": np.vstack([old.values, new[: len(few)]], dtype=np.float32),
        "truth": np.concatenate([old.truth, few.truth]),
        "groups": np.concatenate([old.groups, old.groups.max() + 1 + few.groups]),
        "held_out": np.concatenate([held_out, np.zeros(len(few), bool)]),
    }
    return child.with_arrays("spectra", stored)


def without_failing_int8(model: Model, stream: Array) -> tuple[Model, list[str]]:
    """An int8 body keeps the ranges of the old material, so it is held against the float graph again."""
    quantized = [name for name, v in model.manifest.variants.items() if v.precision == "int8"]
    notes: list[str] = []
    if not quantized:
        return model, notes
    rows = np.vstack([stream[:_MOST_CHECKED_ROWS], stored_rows(model).sample(_MOST_CHECKED_ROWS).values])
    rule, protected = Rule(model.classes, model.manifest.thresholds), model.manifest.thresholds.protect
    exact = rule.decide_all(*model.engine("onnx-float").outputs(rows))
    for name in quantized:
        pairs = zip(exact, rule.decide_all(*model.engine(name).outputs(rows)), strict=True)
        # A row that neither graph would act on goes to the fallback lane, whichever class leads.
        differing = [(a, b) for a, b in pairs if a.label != b.label and Verdict.OK in (a.verdict, b.verdict)]
        lost = any(a.label in protected and b.verdict is Verdict.OK for a, b in differing)
        if lost or len(differing) > (1 - INT8_AGREEMENT) * len(rows):
            notes.append(
                f"{name} is left out: it gives another class than float to {len(differing)} of {len(rows)} rows. "
                "`spectrasort export --int8` quantizes it anew."
            )
            model = model.without_variant(name)
    return model, notes


def _thresholds(manifest: Manifest, probabilities: Array, truth: Array) -> Thresholds:
    """A ceiling never rises. Where the new labels cannot vouch for it, it falls."""
    protect = {}
    for name, guard in manifest.thresholds.protect.items():
        number = manifest.classes.index(name)
        own = probabilities[truth == number, number]
        ceiling, prior = fit_ceiling(own, guard.share) if len(own) else 1.0, manifest.prior[number]
        if len(own) < rows_needed(guard.share):
            # Lean on calibration: rows under a ceiling are of this class about half as often as the ceiling says.
            ceiling = min(ceiling, 2 * (1 - guard.share) * prior / (1 - prior))
        protect[name] = guard.model_copy(update={"ceiling": min(guard.ceiling, ceiling)})
    return manifest.thresholds.model_copy(update={"protect": protect})


def _to_keep(model: Model) -> tuple[Labelled, Array]:
    """As many old rows as another adaptation would use, and which of them an export may be checked on."""
    held_out, old = model.arrays("spectra")["held_out"], stored_rows(model)
    kept = np.union1d(old.choose(most_old_rows(model)), np.flatnonzero(held_out)[:_MOST_HELD_OUT_ROWS])
    return old[kept], held_out[kept]
