from pathlib import Path
from typing import Annotated

from typer import Option

from spectrasort.cli.display import out, show_scores, show_simulation, show_variants
from spectrasort.cli.options import Port, WithConsole
from spectrasort.cli.simulate import console_on, sort_with_display
from spectrasort.extras import has_extra
from spectrasort.files import check_output
from spectrasort.line.config import Simulation
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.simulation.relearning import SHIFT_NM, relearn
from spectrasort_training.cli.progress import progress_bar
from spectrasort_training.exporting import add_variants
from spectrasort_training.training import train

_LABELLED, _SORTED, _RATE = 600, 500, 50


def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="Keep the model, for the simulator's config.")] = None,
    console: WithConsole = False,
    port: Port = None,
) -> None:
    """Simulate cocoons, train on them, export, sort new ones, and recover from a change of spectrometer."""
    if output:
        check_output(output)
    out.print("Everything here is simulated: the cocoons, the spectrometer and the belt. The software is the real one.")
    out.print(f"\n1. Training the cocoon network on {_LABELLED} labelled cocoons", style="bold")
    with progress_bar("Training") as progress:
        model = train(simulated_cocoons(_LABELLED), "cocoon-cnn", progress=progress)
    show_scores("Held-out estimate", model.manifest.validation, model.manifest)

    out.print("\n2. Exporting, and checking each variant", style="bold")
    model, left_out = add_variants(model, ["onnx", "tflite"] if has_extra("tflite") else ["onnx"], int8=True)
    show_variants(model.manifest)
    for name, reason in left_out.items():
        out.print(f"{name} is left out: {reason}.")
    if output:
        model.save(output)

    out.print(f"\n3. Sorting {_SORTED} cocoons from other lots, {_RATE} a second", style="bold")
    show_simulation(sort_with_display(model, simulated_cocoons(_SORTED, seed=1), Simulation(rate=_RATE, items=_SORTED)))

    out.print(f"\n4. A new spectrometer, whose wavelengths are {SHIFT_NM} nm off", style="bold")
    relearn(model, simulated_cocoons(_SORTED, seed=2), out.print)
    if served := console_on(console, port):
        out.print("\n5. The operator's console. Open its address in a browser; Ctrl-C ends the demo", style="bold")
        show_simulation(sort_with_display(model, simulated_cocoons(_SORTED, seed=3), Simulation(), console=served))
    out.print("\nThese figures describe simulated data. For your own: spectrasort train TABLE.csv -o my.model")
