"""Which methods to compare: recipes, and grids that cross steps with models."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from spectrasort.errors import InputError
from spectrasort.schema import S, Schema, read_toml, validate
from spectrasort.spectra.spectra import Array
from spectrasort_training import recipe
from spectrasort_training.comparison.baselines import Classifier, OnFeatures
from spectrasort_training.families.network import Network
from spectrasort_training.steps.selection import Crop

GRIDS, BASELINES = Path(__file__).with_name("grids"), Path(__file__).with_name("recipes")
MAX_METHODS, MAX_REPEATS = 300, 100

Split = Literal["folds", "random", "kennard-stone", "spxy"]
Table = dict[str, Any]


class Method(recipe.Recipe):
    """A recipe whose model need not be exportable."""

    model: Annotated[Classifier | OnFeatures, Field(discriminator="name")]  # type: ignore[assignment]


class Block(Schema):
    """Every choice of steps with every model."""

    steps: tuple[Table, ...] = Field((), max_length=recipe.MAX_STEPS)
    """A list in place of a value gives a choice, and `optional = true` the choice of going without the step."""
    models: tuple[Table, ...] = Field(min_length=1)
    """`like` starts from the model of a recipe, and `title` names the result."""


class Grid(Schema):
    about: str = ""
    split: Split = "folds"
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 1
    recipes: tuple[str, ...] = ()
    block: tuple[Block, ...] = ()

    def methods(self, path: Path) -> dict[str, Method]:
        """By name. A name leaves out the steps that every method of the blocks has."""
        choices = [[list(_variants(step, path)) for step in block.steps] for block in self.block]
        sizes = [math.prod(map(len, own)) * len(block.models) for own, block in zip(choices, self.block, strict=True)]
        if not 0 < (count := sum(sizes) + len(self.recipes)) <= MAX_METHODS:
            raise InputError(f"{path} makes {count} methods. A grid has from 1 to {MAX_METHODS}.")
        crossed = [
            ([step for step in steps if step], _model(model, path))
            for own, block in zip(choices, self.block, strict=True)
            for steps, model in product(product(*own), block.models)
        ]
        methods = load_methods(self.recipes, path.parent)
        for steps, (title, model) in crossed:
            words = [step[0] for step in steps if not all(step in others for others, _ in crossed)]
            method = validate(Method, {"steps": [settings for _, settings in steps], "model": model}, path)
            if methods.setdefault(name := " + ".join([*words, title]), method) != method:
                raise InputError(f'{path} has two different methods called "{name}". Give one model a `title`.')
        return methods


def load_grid(name: str | Path) -> tuple[Grid, dict[str, Method]]:
    """A shipped grid by its name, or any other by its path."""
    path = recipe.find_file(str(name), "grid", Path(), GRIDS)
    grid = validate(Grid, read_toml(path).unwrap(), path)
    return grid, grid.methods(path)


def load_methods(names: Iterable[str], folder: Path = Path()) -> dict[str, Method]:
    """Shipped recipes by their names, and others by their paths from `folder`."""
    methods = {}
    for name in names:
        path = recipe.find_file(name, "model or recipe", folder, recipe.SHIPPED, BASELINES)
        shipped = path.parent in (recipe.SHIPPED, BASELINES)
        methods[path.stem if shipped else name] = validate(Method, read_toml(path).unwrap(), path)
    return methods


def within(method: Method, axis: Array) -> Method:
    """Without any crop to a range that the table has under half of: that was meant for another instrument."""

    def suits(crop: Crop) -> bool:
        return crop.high is None or min(crop.high, axis.max()) - max(crop.low, axis.min()) >= (crop.high - crop.low) / 2

    return method.model_copy(update={"steps": tuple(s for s in method.steps if not isinstance(s, Crop) or suits(s))})


def with_epochs(settings: S, epochs: int) -> S:
    """A method or a model with every network in it trained for this long."""
    if isinstance(settings, Network):
        return settings.model_copy(update={"epochs": epochs, "least_updates": 0})
    inner = {name: with_epochs(part, epochs) for name, part in settings if isinstance(part, Schema)}
    return settings.model_copy(update=inner)


def _variants(step: Table, path: Path) -> Iterator[tuple[str, Table] | None]:
    """Each with its name: the step's, and the values that were a choice."""
    if not isinstance(optional := (step := dict(step)).pop("optional", False), bool):
        raise InputError(f"{path}: optional is true or false, not {optional!r}.")
    if optional:
        yield None
    lists = {key: value for key, value in step.items() if isinstance(value, list)}
    if math.prod(map(len, lists.values())) > MAX_METHODS:
        raise InputError(f"{path}: one step has more than {MAX_METHODS} choices, the limit for a whole grid.")
    for values in product(*lists.values()):
        settings = step | dict(zip(lists, values, strict=True))
        words = [settings.get("step"), *(settings[key] for key in lists if key != "step")]
        yield " ".join(map(str, words)), settings


def _model(table: Table, path: Path) -> tuple[str, Table]:
    settings = {key: _model(value, path)[1] if isinstance(value, dict) else value for key, value in table.items()}
    if "like" in settings:
        (like,) = load_methods([str(settings.pop("like"))], path.parent).values()
        settings = like.model.model_dump(mode="json") | settings
    return str(settings.pop("title", settings.get("name"))), settings
