"""From labelled spectra to a model that is ready to run."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

from spectrasort.errors import InputError, some
from spectrasort.model.decision import measure_exposure
from spectrasort.model.file import Model
from spectrasort.model.manifest import Manifest
from spectrasort.model.metrics import score
from spectrasort.model.thresholds import Policy
from spectrasort.parallel import usable_cores
from spectrasort.schema import validate
from spectrasort.spectra.signal import Signal, in_percent
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.text import find
from spectrasort_export import warm_up
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.exporting import add_variants
from spectrasort_training.families.auto import Auto
from spectrasort_training.families.network import Network
from spectrasort_training.graph import Graph
from spectrasort_training.recipe import Fit, Recipe, load_recipe
from spectrasort_training.rows import Job, Rows, one_thread
from spectrasort_training.validation import FOLDS, check_rows, cross_validating, turns, with_noise

DEFAULT_RECIPE = "auto"
DEFAULT_CONFIDENCE = 0.7
_MOST_STORED_ROWS = 2000
_FORKS_BYTES, _TABLES_A_FIT = 2 << 30, 5  # the memory that forks may add, and what one takes


def train(
    spectra: Spectra,
    recipe: Recipe | str = DEFAULT_RECIPE,
    *,
    latency_us: float | None = None,
    signal: Signal | str | None = None,
    percent: bool | None = None,
    prior: Mapping[str, float] | None = None,
    protect: Mapping[str, float] | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    noise: float | Array | None = None,
    order: str | None = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int = -1,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Model:
    """Cross-validate by group, calibrate on the held-out outputs, then fit the model to keep.

    `noise` is the standard deviation of the line's noise in the table's units, as one number or one a wavelength.
    `order` names a numeric column, such as pickling time, for the steps that need the rows in a series.
    `jobs` is the most folds to fit at once, or -1 for one on each core. It changes no result.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    recipe = recipe if latency_us is None else _with_budget(recipe, latency_us)
    stated = spectra.stating(signal).signal
    classes, rows = labelled_rows(spectra, order)
    percent = in_percent(stated, float(np.median(rows.values)), spectra.percent if percent is None else percent)
    policy = make_policy(classes, prior or {}, protect or {}, confidence)
    sigma = None if noise is None else np.broadcast_to(noise, rows.axis.shape)[np.argsort(spectra.wavelengths)]
    device = choose_device(device)

    def fit(part: Rows, job: Job) -> Fit:
        return recipe.fit(with_noise(part, sigma, job.seed, copies=True), stated, job)

    def fit_fold(number: int, part: Rows) -> Graph:
        return fit(part, Job(seed + number, device)).graph

    as_on_line = with_noise(rows, sigma, seed, copies=False).values
    for_checks, each = check_rows(rows, recipe.model.check_share, seed), 1 / (FOLDS + 1)
    with one_thread(), cross_validating(fit_fold, rows, as_on_line, seed, _forks(recipe, rows, jobs)) as finish:
        final = fit(rows[~for_checks], Job(seed + FOLDS, device, lambda share: progress(share * each)))
        warm_up()
        held_out = finish(lambda share: progress((1 + share * FOLDS) * each))
    graph, calibration = final.graph, held_out.calibration(policy)
    graph.calibrate(calibration)
    manifest = Manifest(
        classes=classes,
        grid=rows.axis.tolist(),
        unit=spectra.unit,
        signal=stated,
        percent=percent,
        extraction=spectra.extraction,
        prior=tuple(policy.prior),
        thresholds=calibration.thresholds,
        exposure=measure_exposure(rows.values, 0 if sigma is None else float(np.median(sigma))),
        recipe=recipe.model_dump(mode="json") | {"seed": seed},
        layers=graph.describe(),
        validation=score(classes, rows.truth, rows.groups, held_out.decisions(policy), policy.protect),
    )
    kept = _rows_to_store(rows.truth, for_checks, seed)
    stored = {
        "values": as_on_line.astype(np.float32),
        "truth": rows.truth,
        "groups": rows.groups,
        "held_out": for_checks,
    }
    model = Model(manifest, {}).with_arrays("spectra", {name: column[kept] for name, column in stored.items()})
    model = model.with_arrays("weights", {name: tensor.numpy() for name, tensor in graph.state_dict().items()})
    model = model.with_arrays("curves", {name: np.array(losses) for name, losses in final.curves.items()})
    return add_variants(model, ["onnx"], int8=False)[0]


def make_policy(
    classes: Sequence[str], prior: Mapping[str, float], protect: Mapping[str, float], confidence: float
) -> Policy:
    def by_class(option: str, shares: Mapping[str, float]) -> dict[str, float]:
        named = {}
        for name, share in shares.items():
            if (known := find(name, classes)) is None:
                raise InputError(f'--{option} names "{name}", but the classes are {some(classes)}.')
            if not 0 < share < 1:
                raise InputError(f"--{option} {name}={share:g}: a share lies between 0 and 1, such as 0.99.")
            named[known] = share
        return named

    if not 0 <= confidence < 1:
        raise InputError(f"--confidence {confidence:g}: a probability lies between 0 and 1, such as 0.7.")
    given = by_class("prior", prior)
    left, others = 1 - sum(given.values()), len(classes) - len(given)
    if left <= 0 if others else abs(left) > 0.02:
        raise InputError(f"The shares of --prior add up to {1 - left:g}, but all classes together make 1.")
    shares = np.array([given.get(name, left / max(others, 1)) for name in classes])
    return Policy(classes, (shares / shares.sum()).tolist(), confidence, by_class("protect", protect))


def choose_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" or (device == "cuda" and torch.cuda.is_available()):
        return device
    raise InputError(
        f"PyTorch has no device {device} here. Use --device cpu, or install a CUDA build for --device cuda."
    )


def check_jobs(jobs: int) -> None:
    if not jobs:
        raise InputError("--jobs 0 would run nothing. Give 1 or more, or -1 for one on each core.")


def _forks(recipe: Recipe, rows: Rows, jobs: int) -> int:
    check_jobs(jobs)
    if isinstance(recipe.model, Network) and torch.cuda.is_available():  # CUDA does not survive a fork
        return 0
    most = min(usable_cores(), FOLDS if jobs < 0 else jobs, FOLDS, _FORKS_BYTES // (_TABLES_A_FIT * rows.values.nbytes))
    return most if most > 1 else 0


def _with_budget(recipe: Recipe, latency_us: float) -> Recipe:
    if not isinstance(recipe.model, Auto):
        raise InputError(f"--latency-us limits what auto may choose, and {recipe.model.name} has no choice. Drop it.")
    model = validate(Auto, recipe.model.model_dump() | {"latency_us": latency_us}, "--latency-us")
    return recipe.model_copy(update={"model": model})


def _rows_to_store(truth: Array, for_checks: Array, seed: int) -> Array:
    """All the check rows, then the others with the classes taking turns."""
    half = for_checks & (np.cumsum(for_checks) <= _MOST_STORED_ROWS // 2)
    return np.sort(np.lexsort((turns(truth, seed), for_checks, ~half))[:_MOST_STORED_ROWS])
