"""Starting and stopping, shadow mode, and lots."""

from spectrasort.errors import InputError
from spectrasort.journal import lots
from spectrasort.journal.database import changing
from spectrasort.line.desk import Answer, Desk, Name


class Running(Desk):
    def pause(self) -> Answer:
        """Stop the feeder until `resume`. A capture ends too."""
        if errand := self._line.errand:
            errand.over.set()
        self._line.pause("The operator paused the line.")
        return {}

    def resume(self) -> Answer:
        with self._line.lock:
            if self._line.errand:
                raise InputError("A capture is under way. Wait for it, or cancel it.")
            self._line.resume()
        return {}

    def shadow(self, on: bool) -> Answer:
        """Decide and record, and eject nothing."""
        with self._line.lock:
            self._line.shadow.reason = "" if on else None
            self._line.forget_shares()
            self._line.give_orders()
        self._line.shadow.store()
        return {"shadow": on}

    def begin_lot(self, name: Name) -> Answer:
        """It ends the lot before. An item that has reached the photo-eye on a belt belongs to that one."""
        return self._change_lot(name)

    def end_lot(self) -> Answer:
        if self._line.lot is None:
            raise InputError("No lot has begun.")
        return self._change_lot(None)

    def _change_lot(self, name: str | None) -> Answer:
        line = self._line
        first = line.journal.id_of(upcoming := line.children.vitals.upcoming)
        with changing(self._config.state) as journal:
            lots.change(journal, name, first)
        with line.lock:
            ended, line.lot = line.lot, name
            if name:
                line.tally.restart(upcoming)
            if line.watches:
                line.watches.drift.new_lot()
        return {"lot": name, "ended": ended}
