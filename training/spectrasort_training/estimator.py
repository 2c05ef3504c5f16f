"""Any recipe as a scikit-learn classifier."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from spectrasort.model.folds import group_numbers
from spectrasort.model.thresholds import Policy
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort_training.graph import Graph
from spectrasort_training.recipe import Recipe, load_recipe
from spectrasort_training.rows import Job, Rows
from spectrasort_training.training import DEFAULT_RECIPE, choose_device
from spectrasort_training.validation import FOLDS, cross_validating

_BATCH = 256


class SpectralClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`model` is a recipe, a shipped recipe's name or a recipe's path. `wavelengths` default to even steps.

    Probabilities are calibrated on held-out rows, with every class equally likely beforehand. For a model file that
    runs on a line, use `train`.
    """

    def __init__(
        self,
        model: Recipe | str = DEFAULT_RECIPE,
        *,
        wavelengths: ArrayLike | None = None,
        signal: Signal | str | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.wavelengths = wavelengths
        self.signal = signal
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> SpectralClassifier:
        """`groups` name each row's item or lot, which tuning and calibration never split."""
        values, labels = validate_data(self, X, y, dtype=float, order="C", ensure_min_features=2)
        check_classification_targets(labels)
        self.classes_, truth = np.unique(labels, return_inverse=True)
        if (count := len(self.classes_)) < 2:
            raise ValueError("y has only one class, and a classifier needs at least two.")
        axis = np.arange(values.shape[1]) if self.wavelengths is None else np.asarray(self.wavelengths)
        spectra = Spectra(values, axis, groups=None if groups is None else np.asarray(groups), source="X")
        self._ascending = np.argsort(spectra.wavelengths)
        rows = Rows(
            values[:, self._ascending], spectra.wavelengths[self._ascending], truth, group_numbers(spectra), count
        )
        if not rows.groups.any():
            raise ValueError("All rows are of one group, so none can be held out. Give at least two groups.")
        recipe = self.model if isinstance(self.model, Recipe) else load_recipe(self.model)
        signal, device = self.signal and Signal(self.signal), choose_device(self.device)
        seed = int(check_random_state(self.random_state).randint(2**31))

        def fit(number: int, part: Rows) -> Graph:
            return recipe.fit(part, signal or None, Job(seed + number, device)).graph

        with cross_validating(fit, rows, rows.values, seed) as finish:
            held_out, graph = finish(lambda share: None), fit(FOLDS, rows)
        graph.calibrate(held_out.calibration(Policy(self.classes_.tolist(), [1 / count] * count, 0, {})))
        self.graph_ = graph.double()  # in float32, a row's last digits would depend on the size of its batch
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        values = torch.tensor(validate_data(self, X, dtype=float, reset=False).take(self._ascending, axis=1))
        with torch.no_grad():
            return torch.cat([self.graph_(batch)["probabilities"] for batch in values.split(_BATCH)]).numpy()

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
