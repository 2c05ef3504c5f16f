"""The base of everything that is validated: configs, recipes and manifests."""

from pathlib import Path
from typing import TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError

from spectrasort.errors import InputError
from spectrasort.text import decode

MAX_TOML_BYTES = 1 << 20


class Schema(BaseModel):
    """Frozen, and a key that nothing reads is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=BaseModel)


def validate(kind: type[S], content: object, source: object) -> S:
    """`content` as a `kind`, or an error that lists each wrong key."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = ".".join(map(str, fault["loc"]))
            known = {"extra_forbidden": "unknown key. Check its spelling and its section.", "missing": "missing."}
            cause = known.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            faults.append(f"{source}: {place}: {cause}" if place else f"{source}: {cause}")
        raise InputError("\n".join(faults)) from None


def read_toml(path: Path) -> tomlkit.TOMLDocument:
    with path.open("rb") as stream:
        content = stream.read(MAX_TOML_BYTES + 1)
    if len(content) > MAX_TOML_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large to be a settings file.")
    try:
        return tomlkit.parse(decode(content, path))
    except (tomlkit.exceptions.TOMLKitError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
