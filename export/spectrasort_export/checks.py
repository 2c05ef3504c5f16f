"""Holding a converted graph against the PyTorch module that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from spectrasort.errors import SpectrasortError
from spectrasort.model.decision import Rule
from spectrasort.model.engines import Engine
from spectrasort.model.manifest import INT8_AGREEMENT, Check, Thresholds
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision, Verdict

FLOAT_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Evidence:
    """Real spectra to range and check a graph with, and how decisions are made from it."""

    rows: Array
    truth: Array
    held_out: Array
    """Marks the rows that the module was not fitted on. They take no part in ranging."""
    classes: Sequence[str]
    thresholds: Thresholds


class Checker:
    def __init__(self, module: nn.Module, evidence: Evidence) -> None:
        self._evidence, self._rule = evidence, Rule(evidence.classes, evidence.thresholds)
        with torch.no_grad():
            outputs = [module(batch) for batch in torch.tensor(evidence.rows).split(64)]
        self._probabilities, novelty = (
            torch.cat([o[n] for o in outputs]).numpy() for n in ("probabilities", "novelty")
        )
        self._novelty = novelty[:, 0]
        self._decisions = self._rule.decide_all(self._probabilities, self._novelty)

    def check(self, engine: Engine, precision: str) -> Check:
        """Raises with the reason if the graph falls short, on the held-out rows or on all rows together."""
        held_out = self._evidence.held_out
        probabilities, novelty = engine.outputs(self._evidence.rows)
        decisions = self._rule.decide_all(probabilities, novelty)
        same = np.array(
            [(a.label, a.verdict) == (b.label, b.verdict) for a, b in zip(decisions, self._decisions, strict=True)]
        )
        difference = np.abs(probabilities - self._probabilities).max()
        if not np.allclose(novelty, self._novelty, rtol=0.02, atol=0.02):
            raise SpectrasortError("its novelty differs from PyTorch's by over 2 %")
        if precision == "float" and not difference <= FLOAT_TOLERANCE:
            raise SpectrasortError(
                f"it differs from PyTorch by {difference:.2g} in probability, over {FLOAT_TOLERANCE}"
            )
        if precision == "int8":
            for name, agreed in ("held-out", same[held_out]), ("stored", same):
                if agreed.mean() < INT8_AGREEMENT:
                    raise SpectrasortError(
                        f"it agrees with PyTorch on {agreed.sum()} of {len(agreed)} {name} decisions, "
                        f"under {INT8_AGREEMENT:.0%}"
                    )
            if lost := self._lost(decisions) - self._lost(self._decisions):
                raise SpectrasortError(f"it gives another class to {len(lost)} protected rows that PyTorch keeps")
        return Check(held_out_rows=held_out.sum(), agreement=same[held_out].mean(), largest_difference=difference)

    def _lost(self, decisions: Sequence[Decision]) -> set[int]:
        labels = [self._evidence.classes[number] for number in self._evidence.truth]
        return {
            row
            for row, (label, decision) in enumerate(zip(labels, decisions, strict=True))
            if label in self._evidence.thresholds.protect and decision.verdict is Verdict.OK and decision.label != label
        }
