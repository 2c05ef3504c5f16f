"""CSV, TSV and the text that instruments' programs export."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from spectrasort.errors import InputError
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.columns import read_columns
from spectrasort.spectra.formats.layout import DELIMITERS, find_layout
from spectrasort.spectra.formats.part import Part
from spectrasort.spectra.formats.rows import read_rows
from spectrasort.text import encoding_of

MAX_LINE_CHARACTERS = 4 << 20
MAX_EMPTY_CHARACTERS = 4 << 20
_BLOCK_CHARACTERS = 1 << 16
_ENCODING_BYTES = 16 << 20
_CELL_LINES = 10
_OPEN_CELL = re.compile(r'(?:^|[\t;|,])"(?:[^"]|"")*$')
_HEAD_LINES, _HEAD_CHARACTERS, _LEAST_HEAD_LINES = 200, 100_000, 12


def read(source: Source) -> Iterator[Part]:
    with source.open() as raw:
        sample = raw.read(_ENCODING_BYTES)
        if sample.startswith(b"##TITLE"):
            from spectrasort.spectra.formats import jcamp

            yield from jcamp.read(source)
            return
        if len(sample) == _ENCODING_BYTES and b"\0" not in sample:  # or half a letter would rule out its encoding
            sample = sample.rpartition(b"\n")[0] or sample
        encoding = encoding_of(sample, source)
        del sample
        raw.seek(0)
        yield from read_lines(_lines(io.TextIOWrapper(raw, encoding), source), source)


def read_lines(
    lines: Iterator[str], source: Source, delimiters: str = DELIMITERS, place: str = "line"
) -> Iterator[Part]:
    head, size, filled = list[str](), 0, 0
    for line in lines:
        joined = 0
        while joined < _CELL_LINES and line.count('"') % 2 and _OPEN_CELL.search(line):
            line, joined = line + next(lines, ""), joined + 1
        head += [line, *[""] * joined]  # the empty lines keep the numbers of later ones
        size, filled = size + len(line), filled + bool(line.strip(DELIMITERS + "\n"))
        if filled >= _HEAD_LINES or len(head) > 10 * _HEAD_LINES:
            break
        if size > _HEAD_CHARACTERS and filled >= _LEAST_HEAD_LINES:
            break
    layout = find_layout(head, source, delimiters)
    reader = read_rows if layout.axis_column is None else read_columns
    return reader(chain(head, lines), layout, source, place)


def _lines(text: TextIO, source: Source) -> Iterator[str]:
    """Decoding many at once is several times quicker than asking for each."""
    empty = 0
    while block := text.read(_BLOCK_CHARACTERS):
        if len(rest := text.readline(MAX_LINE_CHARACTERS)) == MAX_LINE_CHARACTERS:
            raise InputError(f"{source} is not a table, or has a line of over {MAX_LINE_CHARACTERS:,} characters.")
        block += rest
        if "\0" in block or "\x1a" in block:  # AvaSoft pads names with NULs, and DOS ends a file with Ctrl-Z
            block = block.replace("\0", "").replace("\x1a", "")
        if (empty := empty + len(block) if not block or block.isspace() else 0) > MAX_EMPTY_CHARACTERS:
            raise InputError(f"{source} has over {MAX_EMPTY_CHARACTERS:,} characters of empty lines. Remove them.")
        yield from _split(block)


def _split(text: str) -> Iterator[str]:
    start = 0
    while end := text.find("\n", start) + 1:  # `find` scans as memchr does, and `split` a letter at a time
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]
