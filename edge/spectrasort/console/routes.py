"""The page's files, and the control interface over HTTP."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from spectrasort.console.access import Gate, Lock, Refusal, client_of
from spectrasort.console.lot_report import report_csv
from spectrasort.console.metrics import CONTENT_TYPE, exposition
from spectrasort.errors import InputError, SpectrasortError
from spectrasort.line.control import Call

PAGE = Path(__file__).parent / "page"
LANGUAGES = ("en", "zh")
LONGEST_BODY = 4096
# Listed here, so that a command added for the Unix socket is not thereby open to the network.
_READINGS = {"status", "spectrum", "drift", "models", "captured", "lots", "checks"}
_CHANGES = {
    *("pause", "resume", "shadow", "step", "dark", "white", "begin_lot", "end_lot", "check"),
    *("capture", "cancel", "forget_captures", "adapt", "activate", "rollback"),
}
_FRESH_S = 0.25

log = logging.getLogger(__name__)


def application(call: Call, lock: Lock, hosts: Iterable[str]) -> Starlette:
    desk = _Desk(call)

    def locked(path: str, answer: Callable[[Request], Any], method: str = "GET") -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                lock.check(request)
                response: Response = await answer(request)
            except Refusal as refusal:
                return refusal.response
            return response

        return Route(path, endpoint, methods=[method])

    async def token(request: Request) -> Response:
        return _json({"token": lock.token})

    routes = [
        locked("/metrics", desk.metrics),
        locked("/api/token", token),
        locked("/api/taught", desk.taught),
        locked("/api/report", desk.report),
        locked("/api/{command}", desk.read),
        locked("/api/{command}", desk.change, "POST"),
        Mount("/", StaticFiles(directory=PAGE, html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Gate, hosts)])


class _Desk:
    """However many consoles are open, the line is asked for each reading at most once in `_FRESH_S`."""

    def __init__(self, call: Call) -> None:
        self._call, self._reporting = call, asyncio.Lock()
        self._readings: dict[str, tuple[float, asyncio.Task[bytes]]] = {}
        self._taught: dict[str, Any] | None = None

    async def read(self, request: Request) -> Response:
        command = _command(request, _READINGS)
        content = await self._shared(command, lambda: _encode(self._ask(command, {}, request)))
        return Response(content, media_type="application/json")

    async def metrics(self, request: Request) -> Response:
        content = await self._shared("metrics", lambda: exposition(lambda command: self._ask(command, {}, request)))
        return Response(content, media_type=CONTENT_TYPE)

    async def change(self, request: Request) -> Response:
        command, arguments = _command(request, _CHANGES), await _arguments(request)
        try:
            result = await run_in_threadpool(self._ask, command, arguments, request)
        finally:
            self._readings.clear()
        if command in ("adapt", "capture", "forget_captures"):
            self._taught = result if command == "adapt" else None
        return _json(result)

    async def taught(self, request: Request) -> Response:
        """The latest adaptation, for a tablet that slept through the answer."""
        return _json(self._taught)

    async def report(self, request: Request) -> Response:
        lot, language = request.query_params.get("lot", ""), request.query_params.get("language", "en")
        if language not in LANGUAGES:
            raise Refusal(400, "refused", f"The language is one of {', '.join(LANGUAGES)}.")

        def write() -> bytes:
            words = json.loads((PAGE / f"{language}.json").read_bytes())
            return report_csv(self._ask("report", {"lot": lot}, request), words)

        async with self._reporting:
            return Response(await run_in_threadpool(write), media_type="text/csv")

    async def _shared(self, name: str, make: Callable[[], bytes]) -> bytes:
        began, task = self._readings.get(name, (0.0, None))
        if task is None or (task.done() and time.monotonic() - began > _FRESH_S):
            self._readings[name] = time.monotonic(), (task := asyncio.create_task(run_in_threadpool(make)))
        return await task

    def _ask(self, command: str, arguments: dict[str, Any], request: Request) -> dict[str, Any]:
        try:
            return self._call(command, arguments, f"console at {client_of(request)}")
        except InputError as error:
            raise Refusal(400, "refused", str(error)) from None
        except (SpectrasortError, OSError) as error:
            raise Refusal(503, "failed", str(error)) from None
        except Exception:
            log.exception("The console's %s failed.", command)
            raise Refusal(500, "failed", "The service's log says why.") from None


def _command(request: Request, allowed: set[str]) -> str:
    if (command := request.path_params["command"]) not in allowed:
        raise Refusal(404, "refused", f"The commands for {request.method} are {', '.join(sorted(allowed))}.")
    return str(command)


async def _arguments(request: Request) -> dict[str, Any]:
    """No form on another site can send this type, even from a browser that gives no Origin."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "refused", "Send the arguments as application/json.")
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > LONGEST_BODY:
                raise Refusal(413, "refused", f"A request may have {LONGEST_BODY:,} bytes at most.")
        arguments = from_json(body or b"{}", allow_inf_nan=False)
    except (ValueError, ClientDisconnect):
        arguments = None
    if not isinstance(arguments, dict):
        raise Refusal(400, "refused", "The arguments must be one JSON object.")
    return arguments


def _encode(content: object) -> bytes:
    return to_json(content, inf_nan_mode="null")


def _json(content: object) -> Response:
    return Response(_encode(content), media_type="application/json")
