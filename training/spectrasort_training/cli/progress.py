from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from spectrasort.cli.display import err


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, moved by calling with the share that is done."""
    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)
