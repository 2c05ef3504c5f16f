"""Adding, adapting and switching the device's models."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Base64Bytes

from spectrasort.errors import InputError, SpectrasortError
from spectrasort.journal import labels, lots
from spectrasort.journal.database import reading
from spectrasort.line.child import ONE_THREAD
from spectrasort.line.desk import Answer, Desk, Name, wait_for
from spectrasort.line.setups import fit, referee_for
from spectrasort.line.shelf import Shelf, keep
from spectrasort.line.supervisor import Supervisor

_SWITCHING_S, _ADAPTING_S = 30, 600


class Products(Desk):
    def __init__(self, line: Supervisor, beam: threading.Lock) -> None:
        super().__init__(line, beam)
        self._shelf = threading.Lock()

    def add(self, content: Base64Bytes, product: Name | None = None) -> Answer:
        """Put a model on the shelf, if it fits this line. It sorts once it is activated."""
        with _scratch() as folder:
            (path := folder / "added.model").write_bytes(content)
            return self._shelve(path, product)

    def adapt(self, product: Name | None = None) -> Answer:
        """Adapt the active model to the items that were labelled lately, at the lowest priority, while it sorts."""
        line = self._line
        with line.lock:
            if (parent := line.sorter.path) is None:
                raise InputError("There is no model to adapt. Export the captured items, and train one.")
            if line.adapting:
                raise InputError("An adaptation is under way. Wait for it.")
            line.adapting = True
        try:
            with _scratch() as folder:
                output = folder / "adapted.model"
                answer = _in_a_child(self._config.state, parent, self._material_began(), output)
                return answer | (self._shelve(output, product) if output.exists() else {"model": None})
        finally:
            line.adapting = False

    def activate(self, name: Name) -> Answer:
        """Switch to a product or a model between two items."""
        return self._switch(lambda shelf: shelf.activating(name))

    def rollback(self) -> Answer:
        """Undo the last activation."""
        return self._switch(Shelf.rolled_back)

    def _switch(self, change: Callable[[Shelf], Shelf]) -> Answer:
        line = self._line
        with self._shelf, self._alone_at_the_beam():
            line.switch_to(change(line.shelf))
            wait_for(lambda: line.in_step or not line.referee or line.referee.lacking(line.references), _SWITCHING_S)
            return {"product": line.shelf.product, "model": line.sorter.id, "variant": line.sorter.variant}

    def _shelve(self, path: Path, product: str | None) -> Answer:
        line, state = self._line, self._config.state
        model = fit(self._config, path, line.source).model
        assert model
        if opened := line.opened:
            referee_for(self._config, model, opened)
        with self._shelf:
            keep(state, model)
            (shelf := line.shelf.adding(model, product)).save(state)
            line.shelf = shelf
        return {"model": model.id, "product": shelf.models[model.id].product}

    def _material_began(self) -> int:
        """The item since which the line has, as far as is known, seen what was labelled."""
        line = self._line
        drifted = line.watches and line.watches.drift.since
        base = line.journal.id_of(0)
        with reading(self._config.state) as journal:
            if not (labelled := labels.recent(journal, line.sorter.id)):
                raise InputError("No item has been labelled lately. Run `spectrasort capture` for each class.")
            signs = [base + drifted] if drifted else []
            signs += [lots.span(journal, line.lot)[0]] if line.lot else []
        return min(*labelled, max(signs, default=min(labelled)))


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="spectrasort-") as folder:
        yield Path(folder)


def _in_a_child(*arguments: object) -> Answer:
    command = [sys.executable, "-m", "spectrasort.line.teaching", *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD, timeout=_ADAPTING_S)
    except subprocess.TimeoutExpired:
        raise SpectrasortError(f"Adapting took over {_ADAPTING_S // 60} minutes, and was given up.") from None
    if done.returncode:
        kind = InputError if done.returncode == InputError.exit_status else SpectrasortError
        raise kind(done.stderr.strip() or "Adapting was stopped, perhaps for lack of memory.")
    return dict(json.loads(done.stdout))
