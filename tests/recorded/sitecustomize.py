"""On PYTHONPATH, this records and stops every look-up and connection of a Python process and of those it starts."""

import os
import socket
import sys
from pathlib import Path

LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")


def note(line):
    with Path(os.environ["SOCKET_RECORD"]).open("a", encoding="utf-8") as record:
        print(line, file=record)


def stop(event, arguments):
    if event in LOOK_UPS or (event in SENDING and arguments[0].family != socket.AF_UNIX and arguments[1]):
        note(f"attempt {event} {arguments}")
        raise OSError("This process is offline")


note(f"start {' '.join(sys.orig_argv[1:3])}")
sys.addaudithook(stop)
