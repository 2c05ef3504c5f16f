"""A folder of files: which of them hold measurements, and each one's label and group."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spectrasort.errors import InputError, some

MAX_FILES = 200_000
_CLUTTER = re.compile(r"\.|~\$|__MACOSX$|thumbs\.db$|desktop\.ini$", re.I)
_NOT_DATA = re.compile(
    r"(?:readme|licen[cs]e|notes?)(?:\.\w+)?$"
    r"|.*\.(?:png|jpe?g|gif|bmp|tiff?|svg|pdf|docx?|pptx?|md|html?|py|r|m|ipynb|json|toml|ini|log|zip|model|bak)$",
    re.I,
)


@dataclass(frozen=True)
class Entry:
    """A file, and what its place in a folder says: `male/lot 3/scan.txt` has the label `male` and the group `lot 3`."""

    path: Path
    name: str
    label: str = ""
    group: str = ""


def entries(folder: Path) -> tuple[list[Entry], list[str]]:
    """The files that may hold measurements, with `2` before `10`, and the names of those passed over."""
    found, passed_over, seen = [], [], set()

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link that leads back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _CLUTTER.match(name))
        above = Path(parent).relative_to(folder).parts
        for name in (name for name in names if not _CLUTTER.match(name)):
            if _NOT_DATA.match(name):
                passed_over.append(name)
            else:
                found.append(Entry(Path(parent, name), "/".join([*above, name]), *above[:2]))
        if len(found) + len(passed_over) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files, the limit. Name a folder inside it.")
    return sorted(found, key=lambda entry: _natural(entry.name)), sorted(passed_over)


def _natural(name: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name.casefold())]


def listed(names: Iterable[str], what: str) -> Sequence[str]:
    """A note about some files, or none."""
    return [f"{what} {some(found)}"] if (found := list(names)) else []
