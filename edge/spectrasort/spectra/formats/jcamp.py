"""JCAMP-DX: XYDATA in all its compressions, XYPOINTS, and the linked blocks that Ocean's programs write."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.part import MAX_BANDS, Part, texts
from spectrasort.spectra.formats.words import scale_in, signal_in
from spectrasort.spectra.spectra import Array
from spectrasort.text import decode

MAX_FILE_BYTES = 64 << 20
_REFERENCE = re.compile(r"\b(?:dark|reference) spectrum\s*$", re.I)
_LEADS = {
    letter: (kind, f"{'-' * (sign < 0)}{digit}")
    for kind, sign, first, letters in [
        ("value", 1, 0, "@ABCDEFGHI"),
        ("value", -1, 1, "abcdefghi"),
        ("difference", 1, 0, "%JKLMNOPQR"),
        ("difference", -1, 1, "jklmnopqr"),
        ("repeat", 1, 1, "STUVWXYZs"),
    ]
    for digit, letter in enumerate(letters, first)
}
"""In the compressed forms, a letter stands for a number's kind, its sign and its first digit."""
_PLAIN = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|[^\s,;]")
_COMPRESSED = re.compile(r"[-+@%A-Za-s][\d.]*|[\d.]+|[^\s,;]")

Block = dict[str, str]


def read(source: Source) -> Iterator[Part]:
    if len(content := source.content()) > MAX_FILE_BYTES:
        raise InputError(f"{source} is over {MAX_FILE_BYTES >> 20} MiB, the limit for JCAMP-DX. Split it.")
    blocks = [block for block in _blocks(decode(content, source)) if "XYDATA" in block or "XYPOINTS" in block]
    if not blocks:
        raise InputError(f"{source} has no ##XYDATA or ##XYPOINTS. Peak tables and NTUPLES are not read.")
    samples = [block for block in blocks if not _REFERENCE.search(block["TITLE"])] or blocks
    notes = ("passed over its dark and reference blocks",) if len(samples) < len(blocks) else ()
    for number, block in enumerate(samples, 1):
        try:
            part = _spectrum(block, source)
        except InputError:
            raise
        except (ValueError, LookupError, OverflowError) as error:
            cause = f"it lacks ##{error.args[0]}" if isinstance(error, KeyError) else error
            raise InputError(f"{source}, block {number} is damaged: {cause}. Export it again.") from None
        columns = {"name": texts([block["TITLE"]])} if len(samples) > 1 else {}
        yield replace(part, columns=columns, lines=np.array([number]), place="block", notes=notes)


def _blocks(text: str) -> list[Block]:
    blocks: list[Block] = [{"TITLE": ""}]
    for record in re.split(r"^[ \t]*##", re.sub(r"\$\$.*", "", "\n".join(text.splitlines())), flags=re.M)[1:]:
        label, _, value = record.partition("=")
        if (label := re.sub(r"[\s/_-]", "", label).upper()) == "TITLE":
            blocks.append({})
        blocks[-1][label] = value.strip()
    return blocks


def _spectrum(block: Block, source: Source) -> Part:
    def number(label: str, default: str | None = None) -> float:
        return float((block.get(label, default) or block[label]).replace(",", "."))

    form, _, body = block.get("XYDATA", block.get("XYPOINTS", "")).partition("\n")
    count = int(number("NPOINTS", "0"))
    if "++" in form:
        values = _ordinates(_with_points(body) if "," in block["FIRSTX"] + block["LASTX"] else body)
        axis = np.linspace(number("FIRSTX"), number("LASTX"), len(values))
    else:
        commas = re.search(r"^\s*-?\d+,\d+(?:,?[ \t]+|;)-?\d+,\d", body, re.M) and "," in block.get("FIRSTX", ",")
        cells = re.findall(r"[^\s,;()]+", (_with_points(body) if commas else body).replace("?", "nan"))
        if len(cells) % 2:
            raise ValueError("a wavelength has no value")
        axis, values = np.array(cells, float).reshape(-1, 2).T
        axis = axis * number("XFACTOR", "1")
    if len(values) < count or not (count or "END" in block):
        raise source.cut_short(f"{count or 'more'} points, and it holds {len(values)}")
    if len(values) > count > 0 and "++" in form:
        raise ValueError(f"it holds {len(values)} points, not {count}")
    units = block.get("XUNITS", "")
    if units and not scale_in(units).unit:
        raise InputError(f"{source} has its axis in {units}. Only nm, µm and cm-1 are read.")
    return Part(values[None] * number("YFACTOR", "1"), axis, scale_in(units), signal_in(block.get("YUNITS", "")))


def _with_points(body: str) -> str:
    return re.sub(r"(?<=\d),(?=\d)", ".", body)


def _ordinates(body: str) -> Array:
    """Each line is a position, then values. After a line that ends in a difference, the next repeats its last value."""
    # E is both a squeezed 5 and an exponent: it is an exponent where there are no other letters, and spaces to spare.
    compressed = re.search(r"[@%A-DF-Za-df-s]|(?<![\d.])[Ee]|^\s*[\d.]+[Ee]\d*\s*$", body, re.M)
    values, check = list[float](), False
    for line in body.splitlines():
        row, step = list[float](), None
        for token in (_COMPRESSED if compressed else _PLAIN).findall(line)[1:]:
            kind, lead = _LEADS.get(token[0], ("value", token[0]))
            number = np.nan if token == "?" else float(lead + token[1:])
            if kind == "value":
                row.append(number)
                step = None
            elif kind == "difference":
                row.append(row[-1] + (step := number))
            else:
                for _ in range(min(int(number), MAX_BANDS + 2) - 1):
                    row.append(row[-1] + (step or 0))
            if len(values) + len(row) > MAX_BANDS + 1:
                raise ValueError(f"it has over {MAX_BANDS:,} points, the limit")
        if row:
            # Some programs end with a check value of 0, whatever the last value was.
            if check and not np.isclose(row[0], values[-1], atol=1) and row != [0]:
                raise ValueError(f'the check value fails on the line "{line[:20]}"')
            values += row[check:]
            check = step is not None
    return np.array(values)
