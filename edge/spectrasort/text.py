"""Text as people save and type it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import charset_normalizer

from spectrasort.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_NUMBERS = re.compile(rb"[-+.,;\t0-9]{8,}")


def encoding_of(content: bytes, source: object) -> str:
    words = _NUMBERS.sub(b" ", content)  # the few words of a table would drown in its numbers
    match = charset_normalizer.from_bytes(words, cp_isolation=_ENCODINGS, threshold=10).best()
    if match is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16, GBK or Latin-1. Save it as UTF-8.")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def decode(content: bytes, source: object) -> str:
    return content.decode(encoding_of(content, source))


def key(name: str) -> str:
    """What two spellings of one name share: `Male ` and `male` have the same key."""
    return " ".join(name.split()).casefold()


def unify(names: Sequence[str]) -> list[str]:
    """Each name in the commonest spelling of its key."""
    counts, spelling = Counter(names), dict[str, str]()
    for name, _ in counts.most_common():
        spelling.setdefault(key(name), " ".join(name.split()))
    unified = {name: spelling[key(name)] for name in counts}
    return [unified[name] for name in names]


def find(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `name` spells."""
    return next((candidate for candidate in names if key(candidate) == key(name)), None)
