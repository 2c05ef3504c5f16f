"""A recipe: preprocessing steps and a model, as a small TOML file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import Field, model_validator

from spectrasort.errors import InputError
from spectrasort.schema import Schema, read_toml, validate
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array
from spectrasort_training.families import AnyFamily
from spectrasort_training.graph import Graph
from spectrasort_training.layers import Chain, Dense, Scale
from spectrasort_training.novelty import fit_novelty
from spectrasort_training.rows import Job, Rows, apply
from spectrasort_training.steps import AnyStep
from spectrasort_training.steps.base import Stage

SHIPPED = Path(__file__).with_name("recipes")
MAX_STEPS = 20


def stages_of(steps: Chain) -> list[Stage]:
    """One for each step of the recipe, from a fresh fit or from a saved model's graph."""
    return [layer for layer in steps.layers if isinstance(layer, Stage)]


def selected_wavelengths(steps: Chain) -> Array | None:
    """What the last band selection kept, if there is one."""
    return next((stage.axis for stage in reversed(stages_of(steps)) if stage.selects and stage.bands), None)


@dataclass(frozen=True)
class Prepared:
    steps: Chain
    rows: Rows
    """The training rows after the steps, with any augmented ones after the measured ones."""


@dataclass(frozen=True)
class Fit:
    graph: Graph
    curves: dict[str, list[float]]

    @property
    def selected(self) -> Array | None:
        return selected_wavelengths(self.graph.steps)


class Preprocessing(Schema):
    """The steps alone, for any classifier to stand behind."""

    steps: tuple[AnyStep, ...] = Field((), max_length=MAX_STEPS)

    @model_validator(mode="after")
    def _bands_where_needed(self) -> "Preprocessing":
        for number, step in enumerate(self.steps):
            if step.needs_bands and (mixers := [other.step for other in self.steps[:number] if not other.keeps_bands]):
                raise ValueError(f"{step.step} needs wavelengths, and {mixers[0]} leaves none. Put {step.step} first.")
        return self

    def prepare(self, rows: Rows, signal: Signal | None, job: Job) -> Prepared:
        """Fit each step on what the one before it gives."""
        rows, stages, bands = replace(rows, signal=signal), [], True
        for step in self.steps:
            rows = step.training_rows(rows, job)
            layer, axis = step.fit(rows, job)
            bands &= step.keeps_bands
            stages.append(Stage(layers=[layer], step=step.step, positions=axis, bands=bands, selects=step.selects))
            rows = replace(rows, values=apply(layer, rows.values), axis=axis)
            if not step.keeps_signal:
                rows = replace(rows, signal=None)
        return Prepared(Chain(layers=stages), rows)


class Recipe(Preprocessing):
    model: AnyFamily

    def fit(self, rows: Rows, signal: Signal | None, job: Job) -> Fit:
        """An uncalibrated graph that has seen `rows` and nothing else."""
        bands, prepared = len(rows.axis), self.prepare(rows, signal, job)
        learnt = self.model.fit(prepared.rows, job)
        graph = Graph(
            correction=Scale(gain=np.ones(bands), offset=np.zeros(bands)),
            steps=prepared.steps,
            body=learnt.body,
            head=learnt.head,
            shortcut=Dense(weight=np.zeros((rows.class_count, 2 * bands)), bias=np.zeros(rows.class_count)),
            novelty=fit_novelty(rows.values, signal),
        )
        return Fit(graph.eval(), learnt.curves)


def load_recipe(name: str | Path) -> Recipe:
    """A shipped recipe by its name, or any other by its path."""
    path = find_file(str(name), "model or recipe", Path(), SHIPPED)
    return validate(Recipe, read_toml(path).unwrap(), path)


def find_file(name: str, what: str, folder: Path, *shelves: Path) -> Path:
    """The TOML file of this name on one of the shelves, or else at this path from `folder`."""
    shipped = {path.stem: path for shelf in shelves for path in sorted(shelf.glob("*.toml"))}
    if not (path := shipped.get(name.strip().lower(), folder / name)).is_file():
        raise InputError(f"There is no {what} {name}. Name a TOML file, or one of: {', '.join(shipped)}.")
    return path
