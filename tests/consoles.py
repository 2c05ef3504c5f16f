"""Reaching a console over HTTP."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def fetch(url, body=None, headers=None):
    """GET, or POST if there is a body. No proxy is asked."""
    parts, content = urlsplit(url), body if body is None or isinstance(body, bytes) else json.dumps(body)
    with closing(HTTPConnection(parts.netloc, timeout=120)) as connection:
        path = url.removeprefix(f"http://{parts.netloc}")
        headers = {"Content-Type": "application/json"} | (headers or {})
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
