"""Who is let in, and how often. All of it runs on the console's one thread."""

import base64
import hmac
import socket
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MOST_CLIENTS = 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Refusal(Exception):
    """`code` is what the page translates."""

    def __init__(self, status: int, code: str, text: str) -> None:
        challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None  # Basic would open the browser's own box
        self.response = JSONResponse({"code": code, "error": text}, status, challenge)


class Allowance:
    """A token bucket."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._burst, self._per_second = burst, per_second
        self._left, self._at = float(burst), time.monotonic()

    @property
    def spent(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._left + (now - self._at) * self._per_second, self._burst), now
        return self._left < 1

    def take(self) -> bool:
        if self.spent:
            return False
        self._left -= 1
        return True


def _for_each_client(burst: int, per_second: float) -> Callable[[str], Allowance]:
    return lru_cache(_MOST_CLIENTS)(lambda client: Allowance(burst, per_second))


def client_of(request: Request) -> str:
    return request.client.host if request.client else "unknown"


class Gate:
    """Middleware that every request passes: its rate, the name that it came by, and the page that sent it."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        own = socket.gethostname()
        self._app, self._hosts = app, {name.lower() for name in ("localhost", own, f"{own}.local", *hosts)}
        # Apart, so that no amount of watching can use up a pause.
        self._readings, self._changes = _for_each_client(600, 100), _for_each_client(30, 5)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        try:
            self._check(Request(scope))
        except Refusal as refusal:
            app = refusal.response
        await app(scope, receive, send_with_headers)

    def _check(self, request: Request) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_ours(host):
            raise Refusal(421, "host", "The console does not go by this name. Use its address, or set console.hosts.")
        foreign = origin is not None and origin not in (f"http://{host}", f"https://{host}")
        # A link from another site may open the page, and nothing else.
        embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.url.path != "/"
        if foreign or embedded:
            raise Refusal(403, "origin", "The console answers only its own page.")
        if not (self._changes if request.method == "POST" else self._readings)(client_of(request)).take():
            raise Refusal(429, "rate", "Too many requests. Wait a moment.")

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this computer, but cannot serve a page from our bare address."""
        try:
            name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
            return name in self._hosts or bool(ip_address(name))
        except ValueError:
            return False


class Lock:
    """The password, if there is one. The page trades it for `token`, which lasts until the password changes."""

    def __init__(self, password: str | None, line: str) -> None:
        self._line, self._guesses = line.encode(), _for_each_client(5, 0.1)
        self.token = password and self._token_for(password.encode())

    def check(self, request: Request) -> None:
        if self.token is None:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if not given:
            raise Refusal(401, "password", "The console needs its password.")
        if (guesses := self._guesses(client_of(request))).spent:
            raise Refusal(429, "guesses", "Too many wrong passwords. Wait ten seconds.")
        if scheme.lower() == "basic":
            try:
                given = self._token_for(base64.b64decode(given).partition(b":")[2])
            except ValueError:
                given = ""
        if not hmac.compare_digest(given.encode(), self.token.encode()):
            guesses.take()
            raise Refusal(401, "wrong-password", "The password is wrong.")

    def _token_for(self, password: bytes) -> str:
        return hmac.new(self._line, password, "sha256").hexdigest()
