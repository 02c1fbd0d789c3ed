"""Serving the page in a thread, and asking it over HTTP with full control of the headers."""

import json
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection, HTTPSConnection

from app.network import Network
from app.server import create_server

PASSWORD = "correct horse"


@contextmanager
def running(server):
    """Always on loopback, whatever its network says. Yields the address."""
    with Network(port=0).listen() as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.02)
        try:
            yield f"{'https' if server.config.is_ssl else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def served(index, watcher=None, **network):
    return running(create_server(index, watcher, Network(**network)))


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Message
    content: bytes

    def json(self):
        return json.loads(self.content)


def ask(address, path, method="GET", body=None, tls=None, **headers):
    """A dictionary as `body` is sent as JSON. `tls` is the client's context, for HTTPS."""
    if isinstance(body, dict):
        body, headers = json.dumps(body), headers | {"Content-Type": "application/json"}
    place = address.partition("://")[2]
    with closing(HTTPSConnection(place, context=tls) if tls else HTTPConnection(place)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def log_in(address, name, password=PASSWORD, **options):
    """The headers of a request that is logged in."""
    answer = ask(address, "/api/login", "POST", {"name": name, "password": password}, **options)
    assert answer.status == 200, answer.content
    return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}


def browse_all(address, **headers):
    """This makes the toy site's appearances results, which may then be shown."""
    for minute in ("00", "05", "10"):
        assert ask(address, f"/api/browse?when=14:{minute}", **headers).status == 200
