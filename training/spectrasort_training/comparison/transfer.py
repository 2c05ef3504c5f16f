"""The cocoon paper's experiment: how many labels of a new material does each method need?"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from spectrasort.adaptation import adapt
from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import Network
from spectrasort.adaptation.published import fine_tune
from spectrasort.errors import InputError, some
from spectrasort.model.file import Model, load_model
from spectrasort.model.metrics import balanced_weights, class_numbers
from spectrasort.spectra.resample import convert, describe_range
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort_training.comparison.baselines import Forest
from spectrasort_training.comparison.grid import Method
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.families.svm import Svm
from spectrasort_training.recipe import Recipe
from spectrasort_training.rows import Job, Rows, apply
from spectrasort_training.splits import split
from spectrasort_training.steps.filters import SavitzkyGolay
from spectrasort_training.steps.scatter import SnvStep
from spectrasort_training.training import choose_device, train
from spectrasort_training.validation import turns

COUNTS, REPEATS, TEST_SHARE = (5, 10, 20, 40), 10, 0.3
_LEAST_COUNT, _LEAST_BANDS, _WINDOW = 2, 16, 15


@dataclass(frozen=True, eq=False)
class Curves:
    counts: list[int]
    """Labelled rows of each class."""
    accuracies: dict[str, Array]
    """Balanced, for each method, by repeat and count."""
    notes: list[str]


def learning_curves(
    source: Spectra,
    target: Spectra,
    recipe: Recipe,
    counts: Sequence[int] = (),
    *,
    repeats: int = REPEATS,
    seed: int = 0,
    jobs: int = 1,
    device: str = "auto",
    progress: Callable[[float], None] = lambda share_done: None,
) -> Curves:
    """`recipe` is trained on `source`. Every method then gets the same rows of `target`. `jobs` changes no score."""
    source, target, notes = _apart(_shared_range(source, target), target, seed)
    classes, rows = labelled_rows(target)
    if len(known := tuple(np.unique(source.require_labels()))) != len(classes):
        raise InputError(f"{source.source} has classes {some(known)}, but {target.source} has {some(classes)}.")
    rows = replace(rows, truth=class_numbers(target, known))
    tests = [split(rows, "random", TEST_SHARE, seed + repeat) for repeat in range(repeats)]
    most = min(int(rows[~test].members.sum(axis=0).min()) for test in tests)
    counts = sorted(set(counts)) or sorted({min(count, most) for count in COUNTS})
    if not _LEAST_COUNT <= counts[0] <= counts[-1] <= most:
        raise InputError(
            f"{target.source} leaves {most} rows of its smallest class to label, once some are kept for testing. "
            f"--counts must lie between {_LEAST_COUNT} and that."
        )
    model, device = train(source, recipe, seed=seed, device=device, jobs=jobs), choose_device(device)
    rows, found = replace(rows, values=model.align(target), axis=model.wavelengths), []
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "source.model"))
        for trial in Parallel(jobs, return_as="generator")(
            delayed(_try)(path, recipe, rows, test, count, Job(seed + repeat, device))
            for (repeat, test), count in product(enumerate(tests), counts)
        ):
            found.append(trial)
            progress(len(found) / (repeats * len(counts)))
    notes += [
        f"The {recipe.model.name} model was trained on {len(source)} source rows over "
        f"{describe_range(model.wavelengths, source.unit)}, where its balanced accuracy is "
        f"{model.manifest.validation.balanced_accuracy}.",
        f"In each of {repeats} repeats, about {TEST_SHARE:.0%} of the {len(rows)} target rows were kept for testing, "
        f"in whole groups (seed {seed}). The labelled rows were drawn from the others, and adapt also saw the rest "
        "of those, without labels.",
    ]
    return Curves(counts, {name: np.reshape([t[name] for t in found], (repeats, -1)) for name in found[0]}, notes)


def _shared_range(source: Spectra, target: Spectra) -> Spectra:
    axis = convert(target.wavelengths, target.unit, source.unit)
    inside = (source.wavelengths >= axis.min()) & (source.wavelengths <= axis.max())
    if inside.sum() < _LEAST_BANDS:
        raise InputError(
            f"{source.source} covers {describe_range(source.wavelengths, source.unit)} and {target.source} "
            f"{describe_range(target.wavelengths, target.unit)}. They must share at least {_LEAST_BANDS} bands."
        )
    return replace(source, values=source.values[:, inside], wavelengths=source.wavelengths[inside])


def _apart(source: Spectra, target: Spectra, seed: int) -> tuple[Spectra, Spectra, list[str]]:
    """An item that was measured on both instruments would be tested by a model that knows it."""
    if source.groups is None or target.groups is None or not len(both := np.intersect1d(source.groups, target.groups)):
        return source, target, []
    old, new = np.array_split(np.random.default_rng(seed).permutation(both), 2)
    note = f"{len(both)} groups are named in both tables. Each was dealt to one table and left out of the other."
    return source[~np.isin(source.groups, new)], target[~np.isin(target.groups, old)], [note]


def _try(path: Path, recipe: Recipe, rows: Rows, test: Array, count: int, job: Job) -> dict[str, float]:
    model, pool, tested = load_model(path), rows[~test], rows[test]
    chosen = turns(pool.truth, job.seed) < count
    few, network, name = pool[chosen], Network.of(model), recipe.model.name
    labelled = Labelled(few.values, few.truth, few.groups, few.class_count)
    adapted = adapt(model, _spectra(model, few), _spectra(model, pool[~chosen])).model
    scores = {
        "adapt": Network.of(adapted).logits(tested.values),
        f"{name}, dense layers fine-tuned": fine_tune(network, labelled, labelled).logits(tested.values),
        f"{name}, not adapted": network.logits(tested.values),
        f"{name} from scratch": recipe.fit(few, model.manifest.signal, job).graph.logits(tested.values),
    }
    hidden = network.hidden(few.values)
    features = replace(few, values=hidden, axis=np.arange(hidden.shape[1], dtype=float))
    for family in (Svm(), Forest()):
        plain = Method(steps=(SnvStep(), SavitzkyGolay(window=_WINDOW, order=2)), model=family)
        scores[family.name] = plain.fit(few, model.manifest.signal, job).graph.logits(tested.values)
        learnt = family.fit(features, job)
        scores[f"{name} features + {family.name}"] = apply(
            learnt.head, apply(learnt.body, network.hidden(tested.values))
        )
    weights = balanced_weights(tested.truth)
    return {method: float(weights @ (logits.argmax(axis=1) == tested.truth)) for method, logits in scores.items()}


def _spectra(model: Model, rows: Rows) -> Spectra:
    labels = np.take(model.classes, rows.truth)
    return Spectra(rows.values, model.wavelengths, labels, rows.groups, unit=model.manifest.unit)
