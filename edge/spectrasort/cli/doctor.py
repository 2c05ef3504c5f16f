import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Exit, Option

from spectrasort.cli.display import err, out
from spectrasort.cli.options import AsJson, ConfigFile, print_json
from spectrasort.commissioning.doctor import Doctor
from spectrasort.commissioning.light import suggest_exposure
from spectrasort.commissioning.wiring import pulse_valves, watch_inputs
from spectrasort.errors import DeviceError, InputError
from spectrasort.files import check_output
from spectrasort.line.budget import check_timing
from spectrasort.line.config import load_config
from spectrasort.model.file import load_model

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def doctor(
    config_file: ConfigFile,
    valves: Annotated[bool, Option("--valves", help="Pulse each valve. Keep hands clear.")] = False,
    eye: Annotated[float, Option(min=0, metavar="SECONDS", help="Show the inputs live for this long.")] = 0,
    exposure: Annotated[bool, Option("--exposure", help="Suggest one, with the brightest item in the beam.")] = False,
    noise: Annotated[Path | None, Option(metavar="FILE", help="Write the line's noise, for `train --noise`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a line that is not running. The exit status is 1 if a check fails."""
    config, findings, say = load_config(config_file), [], (err if as_json else out).print
    if noise:
        check_output(noise, config_file, *filter(None, [config.model]))
    with ExitStack() as resources:
        for number in signal.SIGTERM, signal.SIGHUP:  # a dropped SSH connection must not leave a valve on
            resources.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(1)))
        if config.needs_rig:
            from spectrasort.simulation.session import assembled, spectra_for

            model = load_model(config.model) if config.model else None
            config = resources.enter_context(assembled(config, model, spectra_for(config)))[0]
        line = Doctor(config, config_file, resources)
        for finding in line.examine():
            findings.append(finding)
            say(Text.assemble((f"{finding.level:<5}", _COLOURS[finding.level]), f"{finding.check:<13} {finding.text}"))
        if as_json:
            print_json([finding._asdict() for finding in findings])
        for text in _trials(line, valves, eye, exposure):
            say(text)
        if noise:
            line.write_noise(noise)
            say(f"\nWrote {noise}")
    raise Exit(any(finding.level == "fail" for finding in findings))


def _trials(line: Doctor, valves: bool, eye_s: float, exposure: bool) -> Iterator[str]:
    config = line.config
    if ((valves or eye_s) and not line.pins) or (exposure and not line.referee):
        raise DeviceError("The trial needs a device that could not be opened. Mend what is reported above.")
    if valves and line.pins:
        yield "\nIf one stays silent, check its wire and its `active`; on JetPack 6, also set the pin's mux to GPIO."
        yield from pulse_valves(config, line.pins)
    if eye_s and line.pins:
        yield f"\nWatching the inputs for {eye_s:g} s. Pass some items."
        yield from watch_inputs(config, line.pins, eye_s)
    if exposure and line.device and line.referee:
        exposure_ms, peak = suggest_exposure(line.device, config.spectrometer, line.referee.used)
        yield f"\nWith exposure_ms = {exposure_ms:g}, what is in the beam reaches {peak:.0%} of full scale."
        longer = config.spectrometer.model_copy(update={"exposure_ms": exposure_ms})
        try:
            check_timing(config.model_copy(update={"spectrometer": longer}), "At that exposure")
        except InputError as error:
            yield str(error)
