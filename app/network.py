"""Where the page listens, and how browsers reach it. Beyond this computer, that is by TLS and with accounts."""

import errno
import ipaddress
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from mos_model.errors import MosError

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 7860
PORTS = range(65536)
EVERY_ADDRESS = ("", "0.0.0.0", "::")
HOST_NAME = re.compile(r"[a-z0-9_.-]+")


@dataclass(frozen=True)
class Network:
    """Checked when it is made."""

    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    names: tuple[str, ...] = ()
    """What browsers call this computer, in lower case and without a port."""
    certificate: Path | None = None
    key: Path | None = None
    proxy: str | None = None
    """The address of a proxy that serves TLS. Only its word on a request's sender and scheme is taken."""

    def __post_init__(self) -> None:
        if self.port not in PORTS:
            raise MosError(f"--port must be from 0 to {PORTS[-1]}.")
        if self.key and not self.certificate:
            raise MosError("--key needs --cert.")
        if self.proxy is not None and not _is_address(self.proxy):
            raise MosError(f"--proxy takes the IP address that the proxy connects from, and {self.proxy!r} is not one.")
        for name in self.names:
            if not (HOST_NAME.fullmatch(name) or _is_address(name)):
                raise MosError(f"--name takes a host's name or IP address with no scheme or port, and not {name!r}.")
        if self.shared and not (self.certificate or self.proxy):
            raise MosError(
                "The page does not serve plain HTTP to the network. Give --cert and --key, or --proxy; or leave out "
                f"--host and --name, and use an SSH tunnel: ssh -L {self.port}:127.0.0.1:{self.port} USER@THIS_COMPUTER"
            )
        if not self.names and (self.proxy or self.host in EVERY_ADDRESS):
            raise MosError("Say with --name what browsers will call this computer. Every other name is refused.")
        if self.certificate:
            self.tls()

    @property
    def shared(self) -> bool:
        """Whether other computers are meant to reach it."""
        return bool(self.names or self.proxy) or not is_loopback(self.host)

    def answers_to(self, name: str) -> bool:
        return is_loopback(name) or name in self.names or (name == self.host.lower() and name not in EVERY_ADDRESS)

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(str(self.certificate), self.key, password="")  # never a prompt
        except OSError as error:
            files = " and ".join(str(path) for path in (self.certificate, self.key) if path)
            cause = "" if isinstance(error, ssl.SSLError) else f" ({error.strerror})"
            raise MosError(
                f"Cannot serve TLS from {files}{cause}. Give a PEM certificate, and its key with no passphrase."
            ) from error
        return context

    def listen(self) -> socket.socket:
        host, port = DEFAULT_HOST if self.host == "localhost" else self.host, self.port
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise MosError(f"Port {port} is in use. Stop what uses it, or choose another with --port.") from error
            raise MosError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another.") from error
        # Connections inherit this. Without it, a small reply waits 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def address_of(self, listener: socket.socket) -> str:
        """What to open in a browser."""
        host, port = listener.getsockname()[:2]
        name = self.names[0] if self.names else self.host if self.shared else host
        name = f"[{name}]" if ":" in name else name
        return f"https://{name}" if self.proxy else f"{'https' if self.certificate else 'http'}://{name}:{port}"


def is_loopback(host: str) -> bool:
    """No name is looked up: whoever owns one can point it at this computer."""
    return ipaddress.ip_address(host).is_loopback if _is_address(host) else host == "localhost"


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
