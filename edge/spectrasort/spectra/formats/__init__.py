"""One module for each kind of file. Its `read(source)` yields the file's spectra in consecutive parts."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, cast

from spectrasort.errors import InputError
from spectrasort.spectra.formats.part import Part

FORMATS = {
    "spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "matlab": (".mat",),
    "numpy": (".npy", ".npz"),
    "procspec": (".procspec",),
    "jcamp": (".jdx", ".dx", ".jcm", ".jcamp"),
    "spc": (".spc",),
}
"""Any other suffix is delimited text: instruments' programs invent many."""

MAX_BYTES = 1 << 30
"""Unpacked, of a file that cannot be read a part at a time."""


@dataclass(frozen=True)
class Source:
    """A file, and which of its sheets or variables is meant."""

    path: Path
    part: str | None = None

    @staticmethod
    def named(path: Path) -> "Source":
        """`book.xlsx:March` is one sheet, unless a file has that very name."""
        name, _, part = path.name.rpartition(":")
        if name and not path.exists() and Source(path.with_name(name)).format in ("spreadsheet", "matlab", "numpy"):
            return Source(path.with_name(name), part)
        return Source(path)

    def __str__(self) -> str:
        return f"{self.path}:{self.part}" if self.part else str(self.path)

    @property
    def format(self) -> str:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        return next((name for name, suffixes in FORMATS.items() if suffix in suffixes), "delimited")

    def read(self) -> Iterator[Part]:
        with failures(self):
            yield from import_module(f"{__name__}.{self.format}").read(self)

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb"))

    def content(self) -> bytes:
        self.check_size(self.path.stat().st_size)
        with self.open() as stream:
            content = stream.read(MAX_BYTES + 1 if isinstance(stream, gzip.GzipFile) else -1)
        self.check_size(len(content))
        return content

    def check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise InputError(f"{self} holds over {MAX_BYTES >> 20} MiB once unpacked, the limit. Split it.")

    @contextmanager
    def archive(self, content: bytes) -> Iterator[zipfile.ZipFile]:
        """The zip in `content`, if it unpacks to within the limit."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                self.check_size(sum(member.file_size for member in archive.infolist()))
                yield archive
        except InputError:
            raise
        except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
            raise InputError(f"{self} is a damaged or locked archive ({error}). Copy or save it again.") from None

    def cut_short(self, claim: str) -> InputError:
        return InputError(f"{self} is cut short or damaged: its header claims {claim}. Copy or export it again.")


@contextmanager
def failures(source: Source) -> Iterator[None]:
    """Turns what can go wrong with any file into a message."""
    try:
        yield
    except UnicodeError:
        raise InputError(f"{source} is not in one text encoding throughout. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{source} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
