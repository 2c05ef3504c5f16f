"""The device's models, each belonging to a product, and which of them sorts."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from pydantic import Field

from spectrasort.errors import InputError, some
from spectrasort.files import write_bytes
from spectrasort.model.file import Model
from spectrasort.schema import Schema, read_stored
from spectrasort.text import find

FORMAT_VERSION = 1
DEFAULT_PRODUCT = "default"


class Entry(Schema):
    product: str
    added: float
    parent: str | None


class Shelf(Schema):
    """One file, written after the model's own, so that a power cut leaves the old shelf or the new."""

    format_version: int = FORMAT_VERSION
    models: dict[str, Entry] = Field(default_factory=dict)
    history: tuple[str, ...] = ()
    """The models that have been activated, the active one last."""
    configured: str | None = None
    """The config's model when the service last started. A change of it is an activation."""

    @staticmethod
    def load(state: Path) -> Shelf:
        return read_stored(Shelf, state / "models.json", "Delete it, and add the models in the folder beside it again.")

    def save(self, state: Path) -> None:
        write_bytes(state / "models.json", self.model_dump_json(indent=1).encode())

    @property
    def active(self) -> str | None:
        return self.history[-1] if self.history else None

    @property
    def product(self) -> str:
        return self.models[self.active].product if self.active else DEFAULT_PRODUCT

    @property
    def current(self) -> dict[str, str]:
        """Each product's model: the one that was last active or, if none has been, the newest."""
        return {self.models[name].product: name for name in (*self.models, *self.history)}

    def starting_with(self, configured: Model | None) -> Shelf:
        if configured is None or configured.id == self.configured:
            return self
        product = self.models[self.configured].product if self.configured else DEFAULT_PRODUCT
        shelf = self if configured.id in self.models else self.adding(configured, product)
        return shelf.activating(configured.id).model_copy(update={"configured": configured.id})

    def adding(self, model: Model, product: str | None) -> Shelf:
        name = (find(product, self.current) or product) if product else self.product
        entry = Entry(product=name, added=time.time(), parent=next(reversed(model.manifest.lineage), None))
        return self.model_copy(update={"models": self.models | {model.id: entry}})

    def activating(self, name: str) -> Shelf:
        """`name` is a product, or a model's id or the start of one."""
        product = find(name, self.current)
        found = [self.current[product]] if product else [each for each in self.models if each.startswith(name.lower())]
        if len(found) != 1:
            raise InputError(
                f'"{name}" is not one product or model. The products are: {some(list(self.current)) or "none"}.'
            )
        return self.model_copy(update={"history": (*(each for each in self.history if each != found[0]), found[0])})

    def rolled_back(self) -> Shelf:
        if len(self.history) < 2:
            raise InputError("No other model has been active, so there is none to go back to.")
        return self.model_copy(update={"history": self.history[:-1]})

    def describe(self) -> dict[str, Any]:
        def product(name: str, model: str) -> dict[str, Any]:
            own = [
                {"id": each} | e.model_dump(exclude={"product"}) for each, e in self.models.items() if e.product == name
            ]
            previous = self.history[-2] if model == self.active and len(self.history) > 1 else None
            return {"name": name, "model": model, "previous": previous, "models": own}

        return {"active": self.active and self.product, "products": [product(*pair) for pair in self.current.items()]}


def file_of(state: Path, model: str) -> Path:
    return state / "models" / f"{model}.model"


def keep(state: Path, model: Model) -> Path:
    """A copy that later changes to the model's own file cannot touch."""
    if not (path := file_of(state, model.id)).exists():
        path.parent.mkdir(exist_ok=True)
        model.save(path)
    return path
