from importlib import import_module
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from spectrasort.cli.display import err, out, show_variants
from spectrasort.cli.options import AsJson, ModelFile, print_json
from spectrasort.extras import require_extra
from spectrasort.files import check_output, write_bytes
from spectrasort.model.file import Model, load_model
from spectrasort.spectra.signal import Signal, in_percent


def export(
    model_file: ModelFile,
    tflite: Annotated[bool, Option("--tflite", help="Add TFLite, for LiteRT.")] = False,
    int8: Annotated[bool, Option("--int8", help="Add variants with an int8 body, if they decide alike.")] = False,
    to: Annotated[Path | None, Option(metavar="DIR", help="Also write every variant here as a plain file.")] = None,
    signal: Annotated[Signal | None, Option(help="State the signal that the model was trained on.")] = None,
    percent: Annotated[bool | None, Option(help="With --signal: whether it was in percent.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add variants to a model file, each checked against PyTorch."""
    model = before = load_model(model_file)
    left_out: dict[str, str] = {}
    if signal:
        median = float(np.median(model.arrays("spectra")["values"]))
        model = model.with_manifest(signal=signal, percent=in_percent(signal, median, percent))
    if to:
        to.mkdir(parents=True, exist_ok=True)
    if tflite or int8:
        tflite |= "tflite-float" in model.manifest.variants
        require_extra("train", "Adding a variant")
        if tflite:
            require_extra("tflite", "TFLite")
        err.print("Converting and checking…")
        add_variants = import_module("spectrasort_training.exporting").add_variants
        model, left_out = add_variants(model, ["onnx"] * int8 + ["tflite"] * tflite, int8=int8)
    if model is not before:
        model.save(model_file)
    files = _write_plain(model, to, model_file) if to else []
    if as_json:
        variants = {name: variant.check.model_dump() for name, variant in model.manifest.variants.items()}
        print_json(
            {"variants": variants, "default": model.manifest.default_variant, "left_out": left_out, "files": files}
        )
        return
    show_variants(model.manifest)
    for name, reason in left_out.items():
        out.print(f"{name} is left out: {reason}.")
    for file in files:
        out.print(f"Wrote {file}")


def _write_plain(model: Model, folder: Path, source: Path) -> list[str]:
    """The graphs, and beside them what a program needs in order to feed and read one."""
    about = model.manifest.model_dump_json(
        include={"classes", "grid", "span", "unit", "signal", "percent", "thresholds"}, indent=1
    )
    contents = {f"{source.stem}.json": about.encode()}
    for name, variant in model.manifest.variants.items():
        contents[f"{source.stem}{'.int8' * (variant.precision == 'int8')}.{variant.runtime}"] = model.graph(name)
    for name, content in contents.items():
        check_output(folder / name, source)
        write_bytes(folder / name, content)
    return [str(folder / name) for name in contents]
