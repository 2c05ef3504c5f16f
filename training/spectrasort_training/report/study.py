"""What a report is about, and the findings that are drawn from it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from spectrasort.model.manifest import Scores
from spectrasort.model.metrics import balanced_weights
from spectrasort.spectra.spectra import Array, Spectra, complete
from spectrasort.verdict import Decision, Verdict
from spectrasort_training.graph import Graph
from spectrasort_training.rows import Rows

SUSPECT_ODDS = 5


@dataclass(frozen=True, eq=False)
class Result:
    """How one method did on rows that it had not seen."""

    name: str
    recipe: dict[str, Any]
    scores: Scores
    tested: Array
    """The row of each decision. Repeated splits test a row more than once."""
    decisions: Sequence[Decision]
    probabilities: Array
    graph: Graph
    """One of the fits, to look inside."""
    unseen: Array
    """Rows that `graph` was not fitted on."""
    predict_us: float
    fit_s: float | None = None
    curves: Sequence[dict[str, list[float]]] = ()
    selected: Sequence[Array] = ()
    """The wavelengths that each fit kept, if the method selects bands."""

    @property
    def predicted(self) -> Array:
        number = {name: index for index, name in enumerate(self.scores.classes)}
        return np.array([number[decision.label] for decision in self.decisions])

    @property
    def familiar(self) -> Array:
        """Marks the decisions that a threshold on probability could let through."""
        return np.array([decision.verdict in (Verdict.OK, Verdict.UNCERTAIN) for decision in self.decisions])


class Gap(NamedTuple):
    """A difference in balanced accuracy, with its 95 % interval."""

    value: float
    low: float
    high: float


class Suspect(NamedTuple):
    row: int
    likelier: int
    probability: float
    own_probability: float
    methods_agreeing: int


@dataclass(frozen=True, eq=False)
class Study:
    """One table, and how each method did on it."""

    spectra: Spectra
    classes: tuple[str, ...]
    rows: Rows
    results: Sequence[Result]
    """The best first. All were tested on the same rows."""
    confidence: float
    validation: Sequence[str]
    """How the figures were come by, a paragraph each."""
    cautions: Sequence[str] = ()
    failures: dict[str, str] = field(default_factory=dict)
    order_name: str | None = None

    @property
    def best(self) -> Result:
        return self.results[0]

    @property
    def beats_chance(self) -> bool:
        """With the best method's interval widened, after Bonferroni, for having been picked from many."""
        balanced, normal = self.best.scores.balanced_accuracy, NormalDist()
        widening = normal.inv_cdf(0.025 / len(self.results)) / normal.inv_cdf(0.025)
        present = sum(own.rows > 0 for own in self.best.scores.classes.values())
        return balanced.value - widening * (balanced.value - balanced.low) > 1 / present

    @cached_property
    def drawable(self) -> Rows:
        """A model can be evaluated on rows with missing values, but no picture can show them."""
        return self.rows[complete(self.rows.values)]

    def gap(self, result: Result) -> Gap:
        """To the best method, paired row by row, with each group as one piece of evidence."""
        from scipy.special import stdtrit

        truth, groups = self.rows.truth[result.tested], self.rows.groups[result.tested]
        change = (result.predicted == truth).astype(float) - (self.best.predicted == truth)
        weights, count = balanced_weights(truth), max(len(np.unique(groups)), 2)
        value = float(weights @ change)
        variance = (np.bincount(groups, weights * (change - value)) ** 2).sum() * count / (count - 1)
        half = float(stdtrit(count - 1, 0.975) * np.sqrt(variance))
        return Gap(value, max(value - half, -1), min(value + half, 1))

    @property
    def rivals(self) -> list[Result]:
        """The other methods that these data cannot tell from the best."""
        return [result for result in self.results[1:] if self.gap(result).high >= 0]

    def purity_and_yield(self, result: Result, thresholds: Array, lane: int | None = None) -> tuple[Array, Array]:
        """Of the rows sorted at each threshold: the share that is right, NaN if none is sorted, and the yield.

        Overall, the yield is the share of rows that is sorted. For one class's lane, it is the share of that class.
        """
        truth, predicted = self.rows.truth[result.tested], result.predicted
        probability = np.array([decision.probability for decision in result.decisions])
        entering = result.familiar & (lane is None or predicted == lane)

        def reaching(chosen: Array) -> Array:
            return np.asarray(chosen.sum() - np.searchsorted(np.sort(probability[chosen]), thresholds))

        every, right = reaching(entering), reaching(entering & (predicted == truth))
        purity = np.where(every > 0, right / every.clip(1), np.nan)
        return purity, every / len(truth) if lane is None else right / max((truth == lane).sum(), 1)

    @cached_property
    def suspects(self) -> list[Suspect]:
        """Rows for which the best method finds another class far likelier than the label, the clearest first."""
        if not self.beats_chance:
            return []
        means = [_by_row(result, len(self.rows)) for result in self.results]
        likeliest = np.array([mean.argmax(axis=1) for mean in means])
        own, top = means[0][np.arange(len(self.rows)), self.rows.truth], means[0].max(axis=1)
        doubted = np.flatnonzero((top > 0) & (top >= SUSPECT_ODDS * own))
        return [
            Suspect(
                int(row),
                int(likeliest[0, row]),
                top[row],
                own[row],
                int((likeliest[:, row] == likeliest[0, row]).sum()),
            )
            for row in doubted[np.argsort(own[doubted] / top[doubted], kind="stable")]
        ]

    def place(self, row: int) -> str:
        return self.spectra.name_rows(np.arange(len(self.spectra)) == row)


def _by_row(result: Result, count: int) -> Array:
    """Each row's mean probabilities, or zeros for one that was never tested or looked unfamiliar."""
    sums, familiar = np.zeros((count, result.probabilities.shape[1])), result.familiar
    np.add.at(sums, result.tested[familiar], result.probabilities[familiar])
    return np.asarray(sums / sums.sum(axis=1, keepdims=True).clip(1e-12))


def microseconds_each(call: Callable[[Array], object], rows: Array, most: int = 30) -> float:
    """The shortest time that `call` takes on one row, which is the one least disturbed by other programs."""
    times = []
    for row in np.resize(np.arange(len(rows)), most):
        started = time.perf_counter()
        call(rows[row : row + 1])
        times.append(time.perf_counter() - started)
    return 1e6 * min(times)
