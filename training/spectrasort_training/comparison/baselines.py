"""Families that serve only for comparison. They run in scikit-learn, so they cannot be exported."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from spectrasort.spectra.spectra import Array
from spectrasort_training.families import AnyFamily
from spectrasort_training.families.base import Family, Learnt
from spectrasort_training.families.tuned import Tuned
from spectrasort_training.layers import Chain, Layer
from spectrasort_training.rows import Job, Rows, apply

_LEAST_VOTE = 0.01  # so that no class is ruled out for good by a few voters
_LOWEST_LOG = -50.0


class Outside(Layer):
    """Log probabilities from a fitted scikit-learn classifier. `weights` even out classes of different sizes."""

    classifier: Any
    weights: Tensor
    votes: bool

    def forward(self, x: Tensor) -> Tensor:
        values, known = x.detach().numpy().astype(float), self.classifier.classes_
        logs = np.full((len(values), len(self.weights)), np.log(_LEAST_VOTE) if self.votes else _LOWEST_LOG)
        if self.votes:
            votes = self.classifier.predict_proba(values) * self.weights.numpy()[known]
            logs[:, known] = np.log(votes / votes.sum(axis=1, keepdims=True) + _LEAST_VOTE)
        else:
            logs[:, known] = self.classifier.predict_log_proba(values).clip(_LOWEST_LOG)
        return torch.tensor(logs, dtype=torch.float32)


def _fitted(classifier: Any, rows: Rows, *, votes: bool = True, weights: Array | None = None) -> Outside:
    weights = np.ones(rows.class_count) if weights is None else weights
    return Outside(classifier=classifier.fit(rows.values, rows.truth), weights=weights, votes=votes)


class Knn(Tuned[int]):
    """k nearest neighbours on standardised columns. A neighbour's vote is worth more the rarer its class."""

    name: Literal["knn"] = "knn"
    neighbours: tuple[Annotated[int, Field(ge=1, le=500)], ...] = Field((1, 3, 5, 9, 15), min_length=1)

    def grid(self, rows: Rows) -> Sequence[int]:
        return self.neighbours

    def scorers(self, rows: Rows, settings: Sequence[int], job: Job) -> Iterator[Layer]:
        from sklearn.neighbors import KNeighborsClassifier

        for count in settings:
            classifier = KNeighborsClassifier(min(count, len(rows)), weights="distance", algorithm="brute")
            yield _fitted(classifier, rows, weights=1 / rows.members.sum(axis=0).clip(1))


class NaiveBayes(Family):
    """Gaussian, with equal priors."""

    name: Literal["naive-bayes"] = "naive-bayes"

    def fit(self, rows: Rows, job: Job) -> Learnt:
        from sklearn.naive_bayes import GaussianNB

        count = len(np.unique(rows.truth))
        head = _fitted(GaussianNB(priors=np.full(count, 1 / count)), rows, votes=False)
        return Learnt(Chain(layers=[]), Chain(layers=[head]))


class Forest(Family):
    name: Literal["forest"] = "forest"
    trees: Annotated[int, Field(ge=1, le=5000)] = 100

    def fit(self, rows: Rows, job: Job) -> Learnt:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.trees, class_weight="balanced", random_state=job.seed)
        return Learnt(Chain(layers=[]), Chain(layers=[_fitted(forest, rows)]))


Classifier = Annotated[AnyFamily | Knn | NaiveBayes | Forest, Field(discriminator="name")]


class OnFeatures(Family):
    """A classifier in place of a trained network's last layer."""

    name: Literal["on-features"] = "on-features"
    network: AnyFamily
    classifier: Classifier

    def fit(self, rows: Rows, job: Job) -> Learnt:
        network = self.network.fit(rows, job)
        features = Chain(layers=[network.body, *list(network.head.layers)[:-1]])
        values = apply(features, rows.values)
        last = self.classifier.fit(replace(rows, values=values, axis=np.arange(values.shape[1], dtype=float)), job)
        return Learnt(features, Chain(layers=[last.body, last.head]), network.curves)
