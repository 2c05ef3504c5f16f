import os
from typing import Annotated

from typer import Option

from spectrasort.cli.lines import subcommands
from spectrasort.cli.options import ConfigFile
from spectrasort.devices.gpio import switch_off
from spectrasort.errors import InputError
from spectrasort.line.config import load_config

service = subcommands("Install the systemd service.")


@service.command()
def install(
    config_file: ConfigFile,
    dry_run: Annotated[bool, Option("--dry-run", help="Print each step, and change nothing.")] = False,
    start: Annotated[bool, Option(help="Start it now. Either way it starts at boot.")] = True,
) -> None:
    """Set up the user, the unit, the state folder and the udev rules. Run it again after changing the config."""
    from spectrasort.cli.display import err, out
    from spectrasort.commissioning.install import obstacle, plan

    steps, hindrance = plan(config_file, start=start), obstacle()
    if not dry_run and (hindrance or os.geteuid()):
        raise InputError(hindrance or "Installing a service needs root. Run it with sudo, or try --dry-run.")
    for step in steps:
        out.print(f"Would {step}" if dry_run else str(step))
        if not dry_run:
            step.perform()
    if hindrance:
        err.print(hindrance)
    elif not dry_run:
        out.print("\nInstalled. To use `spectrasort status` without sudo: sudo adduser $USER spectrasort")


@service.command()
def off(config_file: ConfigFile) -> None:
    """Make every output inactive. The unit runs this after the service has ended, however it ended."""
    config = load_config(config_file)
    if not config.needs_rig:
        switch_off(config.gpio, config.outputs | config.optics)
