"""A recipe: preprocessing steps and a model, as a small TOML file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError
from spectrasort.schema import Schema, read_toml, validate
from spectrasort.spectra.signal import Signal
from spectrasort_training.families import AnyFamily
from spectrasort_training.graph import Graph
from spectrasort_training.layers import Chain, Scale
from spectrasort_training.novelty import fit_novelty
from spectrasort_training.rows import Job, Rows, apply
from spectrasort_training.steps import AnyStep

SHIPPED = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Fit:
    graph: Graph
    curves: dict[str, list[float]]


class Recipe(Schema):
    steps: tuple[AnyStep, ...] = ()
    model: AnyFamily

    def fit(self, rows: Rows, signal: Signal | None, job: Job) -> Fit:
        """An uncalibrated graph that has seen `rows` and nothing else."""
        bands, novelty, layers = len(rows.axis), fit_novelty(rows.values, signal), []
        for step in self.steps:
            layer, axis = step.fit(rows, job)
            layers.append(layer)
            rows = replace(rows, values=apply(layer, rows.values), axis=axis)
        learnt = self.model.fit(rows, job)
        correction = Scale(gain=np.ones(bands), offset=np.zeros(bands))
        graph = Graph(
            correction=correction, steps=Chain(layers=layers), body=learnt.body, head=learnt.head, novelty=novelty
        )
        return Fit(graph.eval(), learnt.curves)


def load_recipe(name: str | Path) -> Recipe:
    """A shipped recipe by its name, or any other by its path."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    path = shipped.get(str(name).lower(), Path(name))
    if not path.is_file():
        raise InputError(f"There is no model or recipe {name}. Name a TOML file, or one of: {', '.join(shipped)}.")
    return validate(Recipe, read_toml(path).unwrap(), path)
