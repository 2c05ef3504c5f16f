"""The `spectrasort` command. A command's module is imported only when it is used."""

import atexit
import gc
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import NamedTuple

from spectrasort.errors import InputError, SpectrasortError
from spectrasort.extras import require_extra


class Command(NamedTuple):
    module: str
    extra: str | None
    summary: str


COMMANDS = {
    "demo": Command("spectrasort_training.cli.demo", "train", "The whole story on simulated cocoons"),
    "inspect": Command("spectrasort.cli.inspect", None, "Say what a data file, a cube or a model holds"),
    "convert": Command("spectrasort.cli.convert", None, "Write any files or folders of spectra as one table"),
    "extract": Command("spectrasort.cli.extract", "imaging", "Take the spectra of the objects in hyperspectral cubes"),
    "train": Command("spectrasort_training.cli.train", "train", "Make a model from labelled spectra"),
    "compare": Command("spectrasort_training.cli.compare", "train", "Score many methods on the same folds"),
    "export": Command("spectrasort.cli.export", None, "Add checked TFLite and int8 variants; write plain files"),
    "predict": Command("spectrasort.cli.predict", None, "Decide each spectrum of a table"),
    "map": Command("spectrasort.cli.cube_map", "imaging", "Draw the class of each object or pixel of a cube"),
    "evaluate": Command("spectrasort.cli.evaluate", None, "Score a model on labelled spectra"),
    "adapt": Command("spectrasort.cli.adapt", None, "Teach a model a new variety or instrument from a few labels"),
    "simulate": Command("spectrasort.cli.simulate", None, "Run the service on the simulated line"),
    "run": Command("spectrasort.cli.run", None, "Run the service"),
    "doctor": Command("spectrasort.cli.doctor", None, "Check the wiring, permissions, exposure and timing"),
    "bench": Command("spectrasort.cli.bench", None, "Time each variant of a model on this device"),
    "service": Command("spectrasort.cli.service", None, "Install the systemd service"),
    "status": Command("spectrasort.cli.operate", None, "Show the running line's state, counts and alarms"),
    "reference": Command("spectrasort.cli.operate", None, "Take the dark or the white on the running line"),
    "pause": Command("spectrasort.cli.operate", None, "Stop the running line's feeder"),
    "resume": Command("spectrasort.cli.operate", None, "Clear alarms and start the feeder again"),
    "lot": Command("spectrasort.cli.operate", None, "Begin or end a lot"),
    "shadow": Command("spectrasort.cli.operate", None, "Decide and record, and eject nothing"),
    "capture": Command("spectrasort.cli.capture", None, "Record the next items on the running line as labelled"),
    "step": Command("spectrasort.cli.capture", None, "Sort one item, and give its number"),
    "check": Command("spectrasort.cli.capture", None, "Measure a check sample against its control limits"),
    "model": Command("spectrasort.cli.models", None, "List, add, adapt, activate or roll back the line's models"),
    "journal": Command("spectrasort.cli.journal", None, "Explain, export, label, evaluate or replay the line's items"),
}


def main() -> None:
    # Imports make no garbage. Searching what they made for some, again and at the exit, takes a third of their time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):  # a terminal that lacks a letter must not end the command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch(*sys.argv[1:])
    except SpectrasortError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
        sys.exit(
            2 if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError) else 1
        )
    except KeyboardInterrupt:
        sys.exit(130)


def _dispatch(name: str = "", *arguments: str) -> None:
    if name in ("--help", "-h"):
        print(_usage())
    elif name == "--version":
        from importlib import metadata

        print(metadata.version("spectrasort"))
    elif name not in COMMANDS:
        raise InputError(f"There is no command {name}.\n\n{_usage()}" if name else _usage())
    else:
        import typer

        command = COMMANDS[name]
        if command.extra:
            require_extra(command.extra, f"`spectrasort {name}`")
        app = target = getattr(import_module(command.module), name)
        if not isinstance(target, typer.Typer):
            app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
            app.command()(target)
        app(list(arguments), prog_name=f"spectrasort {name}")


def _usage() -> str:
    rows = "\n".join(f"  {name:<10} {command.summary}" for name, command in COMMANDS.items())
    return f"Usage: spectrasort COMMAND [OPTIONS]\n\n{rows}\n\n`spectrasort COMMAND --help` says more."
