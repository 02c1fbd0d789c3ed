"""Serving the page in a thread, and asking it over HTTP with full control of the headers."""

import json
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection

from app.loopback import address_of, listen
from app.server import create_server


@contextmanager
def served(index, watcher=None):
    server = create_server(index, watcher)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.02)
        try:
            yield address_of(listener)
        finally:
            server.should_exit = True
            thread.join()


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Message
    content: bytes

    def json(self):
        return json.loads(self.content)


def ask(address, path, method="GET", body=None, **headers):
    with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
