"""The page has no accounts, so it listens on this computer only."""

import errno
import ipaddress
import socket

from mos_model.errors import MosError

PORTS = range(65536)


def is_loopback(host: str) -> bool:
    """No name is looked up: whoever owns one can point it at this computer."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int) -> socket.socket:
    if port not in PORTS:
        raise MosError(f"--port must be from 0 to {PORTS[-1]}.")
    if not is_loopback(host):
        raise MosError(
            f"The page has no accounts, so it does not listen on {host!r}. Leave out --host, and reach it from "
            f"another computer through an SSH tunnel: ssh -L {port}:127.0.0.1:{port} USER@THIS_COMPUTER"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(("127.0.0.1" if host == "localhost" else host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise MosError(f"Port {port} is in use. Stop what uses it, or choose another with --port.") from error
        raise MosError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another.") from error
    # Connections inherit this. Without it, a small reply waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
