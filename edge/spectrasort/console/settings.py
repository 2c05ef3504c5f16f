"""The config's `[console]` section. It only names the password's file, because a config is journalled and public."""

import stat
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, IPvAnyAddress, model_validator

from spectrasort.errors import InputError
from spectrasort.schema import Schema
from spectrasort.text import decode

PORT = 8750
_SHORTEST, _LONGEST = 8, 200


class ConsoleSettings(Schema):
    enabled: bool = True
    address: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: Annotated[int, Field(ge=0, le=65535)] = PORT
    """0 takes any that is free."""
    password_file: Path | None = None
    hosts: tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")], ...] = ()
    """Names that it is reached by, other than the computer's own."""

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, content: Any) -> Any:
        if isinstance(content, dict) and "password" in content:
            raise ValueError("every user can read the config. Put the password in a file, and set password_file.")
        return content

    @model_validator(mode="after")
    def _guarded(self) -> "ConsoleSettings":
        if self.enabled and not (self.address.is_loopback or self.password_file):
            raise ValueError(f"other computers can reach {self.address}, so it needs a password. Set password_file.")
        return self

    def clashes_with(self, other: "ConsoleSettings") -> bool:
        overlap = self.address == other.address or self.address.is_unspecified or other.address.is_unspecified
        return self.enabled and other.enabled and overlap and self.port == other.port != 0

    def read_password(self) -> str | None:
        if not (self.enabled and (path := self.password_file)):
            return None
        try:
            if path.stat().st_mode & stat.S_IROTH:
                raise InputError(f"{path} holds the console's password, and anyone can read it. Run: chmod 600 {path}")
            with path.open("rb") as stream:
                password = decode(stream.read(8 * _LONGEST), path).strip()
        except OSError as error:
            raise InputError(f"console.password_file: {path} cannot be read: {error.strerror}.") from None
        if not (_SHORTEST <= len(password) <= _LONGEST and len(password.splitlines()) == 1):
            raise InputError(f"{path} must hold only the password: one line of {_SHORTEST} to {_LONGEST} characters.")
        return password
