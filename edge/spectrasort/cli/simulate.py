import logging
import tempfile
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from rich.live import Live
from typer import Option

from spectrasort.cli.display import err, show_simulation, status_table
from spectrasort.cli.options import (
    AsJson,
    AxisUnit,
    DataFile,
    ModelFile,
    Port,
    Seed,
    VariantName,
    WithConsole,
    print_json,
)
from spectrasort.console.settings import PORT, ConsoleSettings
from spectrasort.line.config import Simulation
from spectrasort.model.file import Model, load_model
from spectrasort.schema import validate
from spectrasort.simulation import session
from spectrasort.simulation.assembly import standard_config
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_spectra


class Machine(str, Enum):
    BELT = "belt"
    ENCODER = "encoder"
    INDEXED = "indexed"


def simulate(
    model_file: ModelFile,
    data: DataFile,
    rate: Annotated[float, Option(help="Items a second.")] = 20,
    items: Annotated[int | None, Option(help="How many to feed. Default: each row once.")] = None,
    machine: Annotated[Machine, Option(help="A fixed-speed belt, one with an encoder, or a feeder.")] = Machine.BELT,
    light: Annotated[float, Option(help="The brightest item's share of full scale.")] = 0.7,
    shot_noise: Annotated[bool, Option("--shot-noise", help="Add the detector's noise.")] = False,
    round_counts: Annotated[bool, Option("--round-counts", help="Round to whole counts.")] = False,
    state: Annotated[Path | None, Option(metavar="DIR", help="Keep the journal here.")] = None,
    console: WithConsole = False,
    port: Port = None,
    variant: VariantName = None,
    unit: AxisUnit = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run the real service, in real time, on a simulated line that is fed with DATA's spectra."""
    model, spectra = load_model(model_file), read_spectra(data, unit=unit, trim=False)
    served = console_on(console, port)
    settings = {
        "rate": rate,
        "items": len(spectra) if items is None and not served else items,
        "light": light,
        "seed": seed,
    }
    simulation = validate(Simulation, settings | {"shot_noise": shot_noise, "round_counts": round_counts}, "simulate")
    report = sort_with_display(model, spectra, simulation, machine.value, variant, state, served)
    (print_json if as_json else show_simulation)(report)


def console_on(console: bool, port: int | None) -> ConsoleSettings | None:
    """A port alone asks for the console too."""
    return ConsoleSettings(port=PORT if port is None else port) if console or port is not None else None


def sort_with_display(
    model: Model,
    spectra: Spectra,
    simulation: Simulation,
    machine: str = "belt",
    variant: str | None = None,
    state: Path | None = None,
    console: ConsoleSettings | None = None,
) -> dict[str, Any]:
    if model.manifest.signal is None:  # the simulated instrument can give the table's values, whatever they are
        model = model.with_manifest(signal=spectra.signal or Signal.COUNTS)
    with (
        tempfile.TemporaryDirectory(prefix="spectrasort-") as folder,
        Live(console=err, transient=True, auto_refresh=False) as live,
    ):
        logging.basicConfig(format="%(message)s")
        model.save(path := Path(folder, "simulated.model"))
        config = standard_config(path, model.classes, state or Path(folder), simulation, machine, variant)
        if console:
            config = config.model_copy(update={"console": console})
            logging.getLogger("spectrasort.console").setLevel(logging.INFO)

        def watch(status: dict[str, Any]) -> None:
            if err.is_terminal:
                live.update(status_table(status), refresh=True)

        return session.simulate(config, spectra, f"At {simulation.rate:g} items a second", watch)
