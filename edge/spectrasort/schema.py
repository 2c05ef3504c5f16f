"""The base of everything that is validated: configs, recipes and manifests."""

import json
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
        raise refusal(error, source) from None


def refusal(error: ValidationError, source: object) -> InputError:
    faults = []
    for fault in error.errors():
        place = ".".join(map(str, fault["loc"]))
        known = {"extra_forbidden": "unknown key. Check its spelling and its section.", "missing": "missing."}
        cause = known.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        faults.append(f"{source}: {place}: {cause}" if place else f"{source}: {cause}")
    return InputError("\n".join(faults))


def read_toml(path: Path) -> tomlkit.TOMLDocument:
    with path.open("rb") as stream:
        content = stream.read(MAX_TOML_BYTES + 1)
    if len(content) > MAX_TOML_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large to be a settings file.")
    try:
        return tomlkit.parse(decode(content, path))
    except (tomlkit.exceptions.TOMLKitError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read_stored(kind: type[S], path: Path, cure: str) -> S:
    """A JSON file of ours that has a `format_version`. If there is none yet, the defaults."""
    try:
        content = json.loads(path.read_bytes())
        newer = content["format_version"] > kind.model_fields["format_version"].default
    except FileNotFoundError:
        return kind()
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. {cure}") from None
    if newer:
        raise InputError(f"{path} was written by a newer release. Upgrade spectrasort.")
    return validate(kind, content, path)
