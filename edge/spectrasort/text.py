"""Text as people save and type it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import charset_normalizer

from spectrasort.errors import InputError

# Strictest first: bytes seldom fit UTF-8 or common Chinese by chance, and the library ranks a few words badly.
_RANKS = {"utf_8": 0, "utf_16": 1, "gb2312": 2, "cp1252": 3, "gb18030": 3}
_WIDER = {"utf_8": "utf_8_sig", "gb2312": "gb18030"}
_NUMBERS = re.compile(rb"[-+.,;\t0-9]{8,}")


def encoding_of(content: bytes, source: object) -> str:
    words = _NUMBERS.sub(b" ", content)  # the few words of a table would drown in its numbers
    matches = charset_normalizer.from_bytes(words, cp_isolation=list(_RANKS), threshold=10, preemptive_behaviour=False)
    fits = [(_RANKS[name], match.chaos, name) for match in matches for name in match.could_be_from_charset]
    if not fits:
        raise InputError(f"{source} is not text in UTF-8, UTF-16, GBK or Latin-1. Save it as UTF-8.")
    name = min(fits)[2]
    return _WIDER.get(name, name)


def decode(content: bytes, source: object) -> str:
    return content.decode(encoding_of(content, source))


def key(name: str) -> str:
    """What two spellings of one name share: `Male ` and `male` have the same key."""
    return " ".join(normalize("NFKC", name).split()).casefold()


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
