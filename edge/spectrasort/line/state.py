"""The folder in which a line keeps its journal, references and control socket."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spectrasort.errors import InputError
from spectrasort.files import write_bytes
from spectrasort.line.config import Config


class AlreadyRunning(InputError):
    pass


@contextmanager
def claim_state(config: Config) -> Iterator[None]:
    """Make the folder if need be, and keep any other service out of it."""
    try:
        config.state.mkdir(mode=0o750, parents=True, exist_ok=True)
        folder = os.open(config.state, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"The state folder {config.state} cannot be used: {error.strerror}. Set state_dir.") from None
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(
                f'The line "{config.name}" is already running, in {config.state}. Stop it first.'
            ) from None
        yield
    finally:
        os.close(folder)


class Flag:
    """A switch, with its reason, that outlives a restart."""

    def __init__(self, path: Path) -> None:
        self._path, self.reason = path, path.read_text("utf-8") if path.exists() else None

    def __bool__(self) -> bool:
        return self.reason is not None

    def store(self) -> None:
        if self.reason is None:
            self._path.unlink(missing_ok=True)
            return
        with suppress(OSError):
            self._path.touch()  # needs no space, so a full disk loses only the reason
            write_bytes(self._path, self.reason.encode())
