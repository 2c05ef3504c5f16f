"""The files and commands that make a config a systemd service. Planning them changes nothing."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import spectrasort
from spectrasort.errors import InputError, SpectrasortError
from spectrasort.files import shipped, write_bytes
from spectrasort.journal.database import FILE_NAME
from spectrasort.line.config import Config, load_config
from spectrasort.line.setups import check_config
from spectrasort.schema import read_toml

ETC = Path("/etc")
USER = "spectrasort"
_UNIT, _RULES = "spectrasort@.service", "60-spectrasort.rules"
_SHIPPED_PYTHON = "/opt/spectrasort/bin/python"
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by ProtectHome and PrivateTmp


@dataclass(frozen=True)
class Write:
    path: Path
    content: bytes
    keep_previous: bool = False
    """Someone may have edited the file that is there."""

    @property
    def needed(self) -> bool:
        return not self.path.is_file() or self.path.read_bytes() != self.content

    def __str__(self) -> str:
        kept = f", keeping the old one as {self._previous.name}" if self.keep_previous and self.path.exists() else ""
        return f"write {self.path}{kept}"

    def perform(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.keep_previous and self.path.exists():
            write_bytes(self._previous, self.path.read_bytes())
        write_bytes(self.path, self.content)
        self.path.chmod(0o644)
        self.path.parent.chmod(self.path.parent.stat().st_mode | 0o755)  # whatever the umask

    @property
    def _previous(self) -> Path:
        return self.path.with_name(f"{self.path.name}.previous")


class WriteSecret(Write):
    """Closed to others from its first byte. The service's group is let in afterwards."""

    @property
    def needed(self) -> bool:
        return not os.access(self.path, os.R_OK) or super().needed

    def perform(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        umask = os.umask(0o077)
        try:
            write_bytes(self.path, self.content)
        finally:
            os.umask(umask)


class Run:
    def __init__(self, *words: object) -> None:
        self.words = list(map(str, words))

    def __str__(self) -> str:
        return f"run {shlex.join(self.words)}"

    def perform(self) -> None:
        done = subprocess.run(self.words, capture_output=True, text=True)
        if done.returncode:
            raise SpectrasortError(f"`{shlex.join(self.words)}` failed. {done.stderr.strip()}")


def plan(config_file: Path, *, start: bool) -> list[Write | Run]:
    """Files that are already right are left out, and a service whose files have not changed is not restarted."""
    config = load_config(config_file)
    check_config(config, config_file)
    _check_state(config)
    _check_port(config)
    users, rules = ETC / "sysusers.d" / f"{USER}.conf", ETC / "udev/rules.d" / _RULES
    units, unit = ETC / "systemd/system", f"spectrasort@{config.name}.service"
    python = shlex.quote(sys.executable).replace("%", "%%")
    files = [
        Write(users, (shipped("systemd") / "sysusers.conf").read_bytes()),
        Write(rules, (shipped("device-config") / _RULES).read_bytes()),
        Write(units / _UNIT, (shipped("systemd") / _UNIT).read_text().replace(_SHIPPED_PYTHON, python).encode()),
        Write(units / f"{unit}.d" / "line.conf", "\n".join(["[Service]", *_permissions(config), ""]).encode()),
        *_copies(config, config_file),
    ]
    secrets = [file.path for file in files if isinstance(file, WriteSecret)]
    changes = [file for file in files if file.needed]
    return [
        *changes,
        Run("systemd-sysusers", users),
        *(Run("chown", f"root:{USER}", path) for path in secrets),
        *(Run("chmod", "640", path) for path in secrets),
        Run("install", "--directory", "--mode=750", config.state),
        Run("chown", "--recursive", f"{USER}:{USER}", config.state),
        Run("udevadm", "control", "--reload"),
        Run("udevadm", "trigger", "--settle", *(f"--subsystem-match={kind}" for kind in ("usb", "gpio", "misc"))),
        Run("systemctl", "daemon-reload"),
        Run("systemctl", "enable", unit),
        *([Run("systemctl", "restart" if changes else "start", unit)] if start else []),
    ]


def obstacle() -> str | None:
    """Why the service could not run this installation, if it could not."""
    for place in Path(sys.executable), Path(sys.executable).resolve(), Path(spectrasort.__file__).parent:
        if _hidden(place):
            return (
                f"The service may not read {place}. Install spectrasort outside home and temporary folders: "
                "`sudo /usr/bin/python3 -m venv /opt/spectrasort`, then `sudo /opt/spectrasort/bin/pip install .`"
            )
    return None


def _hidden(path: Path) -> bool:
    return any(map(path.is_relative_to, _HIDDEN))


def _check_state(config: Config) -> None:
    """The folder is handed to the service's user with all that is in it."""
    state = config.state.resolve()
    if config.state_dir and _hidden(state):
        raise InputError(f"The service may not use {state}. Take state_dir out of the config, or move it.")
    if config.state_dir and state.is_dir() and any(state.iterdir()) and not (state / FILE_NAME).exists():
        raise InputError(f"{state} already holds other files. Set state_dir to a folder of the line's own.")


def _check_port(config: Config) -> None:
    for path in sorted((ETC / "spectrasort").glob("*.toml")):
        try:
            other = load_config(path).console
        except (InputError, OSError):  # that line cannot start, so it takes no port
            continue
        if path.stem != config.name and config.console.clashes_with(other):
            raise InputError(f'The line "{path.stem}" has port {other.port}. Give this one another in console.port.')


def _copies(config: Config, config_file: Path) -> Iterator[Write]:
    """The service sees no home folder, so the config and what it names go to /etc."""
    document, folder = read_toml(config_file), ETC / "spectrasort"
    named = [(document, "model", config.model, ".model")] if config.model else []
    if config.simulation and (data := config.simulation.data):
        named.append((document["simulation"], "data", data, "".join(data.suffixes)))
    for section, key, source, suffix in named:
        section[key] = f"{config.name}{suffix}"
        yield Write(folder / f"{config.name}{suffix}", source.read_bytes(), keep_previous=True)
    if password := config.console.read_password():
        document["console"]["password_file"] = name = f"{config.name}.password"
        yield WriteSecret(folder / name, f"{password}\n".encode())
    if config.state_dir:
        document["state_dir"] = str(config.state.resolve())
    yield Write(folder / f"{config.name}.toml", document.as_string().encode(), keep_previous=True)


def _permissions(config: Config) -> Iterator[str]:
    """What this line needs beyond the unit's own."""
    if config.state_dir:
        state = shlex.quote(str(config.state.resolve())).replace("%", "%%")
        yield f"ReadWritePaths={state}"
    # Which device files a serial adapter, a plug-in, a GPIO library or a GPU opens is not ours to know.
    known = config.spectrometer.driver in ("seabreeze", "simulated") and config.gpio.driver != "rpi-gpio"
    if not known or config.inference.providers:
        yield from ("DevicePolicy=auto", "DeviceAllow=")
    if config.spectrometer.driver not in ("seabreeze", "simulated"):
        yield "SupplementaryGroups=dialout"
    if config.inference.providers:
        yield "SupplementaryGroups=video render"
