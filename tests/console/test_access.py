"""The server's guards, in front of a stand-in for the line that notes what reaches it."""

import base64
import json
import socket
import threading
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from consoles import fetch
from helpers import eventually
from spectrasort.console.server import MOST_CONNECTIONS, serve_console
from spectrasort.console.settings import ConsoleSettings
from spectrasort.errors import DeviceError, InputError
from spectrasort.schema import validate

PASSWORD = "蚕茧 sorter:7"


class StandIn:
    def __init__(self):
        self.calls, self.answers = [], {}

    def __call__(self, command, arguments, by):
        self.calls.append((command, arguments, by))
        return self.answers.get(command, dict)()


@pytest.fixture
def line():
    return StandIn()


@pytest.fixture
def serve(line):
    with ExitStack() as servers:
        yield lambda **settings: servers.enter_context(
            serve_console(ConsoleSettings(**{"port": 0} | settings), "line", line)
        )


@pytest.fixture
def password_file(tmp_path):
    (path := tmp_path / "password").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    path.chmod(0o600)
    return path


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


def test_a_change_reaches_the_line_with_its_arguments_and_its_sender(serve, line):
    assert fetch(serve() + "api/begin_lot", {"name": "夜班"}).status == 200
    assert line.calls == [("begin_lot", {"name": "夜班"}, "console at 127.0.0.1")]


@pytest.mark.parametrize(("error", "status"), [(InputError, 400), (DeviceError, 503)])
def test_a_refusal_keeps_its_words(serve, line, error, status):
    def refuse():
        raise error("An item is in the beam.")

    line.answers["dark"] = refuse
    answer = fetch(serve() + "api/dark", {})
    assert (answer.status, answer.json["error"]) == (status, "An item is in the beam.")


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ({}, {"Origin": "http://elsewhere.example"}, 403),
        ({}, {"Origin": "http://127.0.0.1:1"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({}, {"Sec-Fetch-Site": "cross-site"}, 403),
        ({}, {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"}, 421),
        ({}, {"Host": "127.0.0.1.elsewhere.example"}, 421),
        ({}, {"Host": "[::1"}, 421),
        ({}, {"Content-Type": "text/plain"}, 415),
        ({"name": "x" * 5000}, {}, 413),
        (b"[" * 4000, {}, 400),
        (b'{"count": NaN}', {}, 400),
        (b'{"name": "\\ud800"}', {}, 400),
        (b"\xff", {}, 400),
        ([], {}, 400),
        (None, {}, 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_not_the_pages_own_request_never_reaches_the_line(serve, line, body, headers, status):
    assert (fetch(serve() + "api/resume", body, headers).status, line.calls) == (status, [])


@pytest.mark.parametrize("host", ["localhost:8750", "[::1]:80", "192.0.2.7", "Sorter.Plant.example"])
def test_it_answers_to_addresses_and_to_its_own_names(serve, host):
    address = serve(hosts=["sorter.plant.example"])
    assert fetch(address + "api/pause", {}, {"Host": host, "Origin": f"http://{host}"}).status == 200


def test_the_page_may_load_nothing_from_elsewhere_and_sit_in_no_frame(serve):
    address = serve()
    policy = fetch(address).headers["Content-Security-Policy"]
    assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert fetch(address + "%2e%2e/settings.py").status == 404


def test_the_password_guards_everything_but_the_empty_page(serve, line, password_file):
    address = serve(password_file=password_file)
    for path in "metrics", "api/status", "api/token", "api/taught", "api/report?lot=a":
        assert fetch(address + path).status == 401
    for headers in {}, basic("another one"), {"Authorization": "Basic é"}, {"Authorization": "Bearer é"}:
        assert fetch(address + "api/resume", {}, headers).status == 401
    assert (fetch(address).status, line.calls) == (200, [])
    assert fetch(address + "api/resume", {}, basic(PASSWORD)).status == 200


def test_a_token_outlasts_a_restart_but_not_a_new_password(serve, password_file):
    token = fetch(serve(password_file=password_file) + "api/token", None, basic(PASSWORD)).json["token"]
    bearer = {"Authorization": f"Bearer {token}"}
    assert fetch(serve(password_file=password_file) + "api/status", None, bearer).status == 200
    password_file.write_text("another one")
    assert fetch(serve(password_file=password_file) + "api/status", None, bearer).status == 401


def test_after_five_wrong_passwords_even_the_right_one_must_wait(serve, password_file):
    address = serve(password_file=password_file) + "api/status"
    assert [fetch(address, None, basic(guess)).status for guess in [*"12345", PASSWORD]] == [401] * 5 + [429]


def test_changes_are_limited_apart_from_readings(serve, line):
    address = serve()
    eventually(lambda: fetch(address + "api/pause", {}).status == 429, pause_s=0)
    assert len(line.calls) >= 30
    assert fetch(address + "api/status").status == 200


def test_many_consoles_share_each_reading_and_see_a_change_at_once(serve, line):
    address, began = serve(), time.monotonic()
    for _ in range(100):
        fetch(address + "api/status")
    assert len(line.calls) <= 1 + 4 * (time.monotonic() - began)
    line.answers["status"] = lambda: {"state": "paused", "late": float("nan")}
    fetch(address + "api/pause", {})
    assert json.loads(fetch(address + "api/status").body) == {"state": "paused", "late": None}


def test_idle_connections_make_room_while_a_long_command_keeps_its_own(serve, line):
    address, done, answers = serve(), threading.Event(), []
    line.answers["adapt"] = lambda: {"adapted": done.wait(60)}
    (asking := threading.Thread(target=lambda: answers.append(fetch(address + "api/adapt", {}).json))).start()
    eventually(lambda: line.calls)
    with ExitStack() as sockets:
        place = ("127.0.0.1", urlsplit(address).port)
        idle = [sockets.enter_context(socket.create_connection(place, 60)) for _ in range(MOST_CONNECTIONS + 20)]
        assert fetch(address + "api/pause", {}).status == 200
        assert idle[0].recv(1) == b""
        done.set()
        asking.join()
    assert answers == [{"adapted": True}] == [fetch(address + "api/taught").json]


def test_a_port_in_use_is_named(serve):
    port = urlsplit(serve()).port
    with pytest.raises(InputError, match=rf"port {port} of 127.0.0.1. Another line or program has it.*console.port"):
        serve(port=port)


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7"])
def test_any_address_but_loopback_needs_a_password(address):
    with pytest.raises(InputError, match="needs a password"):
        validate(ConsoleSettings, {"address": address}, "line.toml")


def test_a_password_in_the_config_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="set password_file") as refusal:
        validate(ConsoleSettings, {"password": PASSWORD}, "line.toml")
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        ("", 0o600, "8 to 200"),
        ("short", 0o600, "8 to 200"),
        ("user\npassword", 0o600, "one line"),
        (PASSWORD, 0o644, "chmod"),
    ],
)
def test_a_poor_password_file_is_refused(serve, password_file, text, mode, cause):
    password_file.write_text(text, encoding="utf-8")
    password_file.chmod(mode)
    with pytest.raises(InputError, match=cause):
        serve(password_file=password_file)
