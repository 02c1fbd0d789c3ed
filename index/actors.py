"""Who does something, for the audit log."""

import getpass
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field


def system_user() -> str:
    """By the process's owner, since anyone can set `USER`. Under sudo, also who called it."""
    if sys.platform == "win32":
        return getpass.getuser()
    import pwd

    name = f"user {os.getuid()}"
    with suppress(KeyError):
        name = pwd.getpwuid(os.getuid()).pw_name
    return f"{name} (sudo by {caller})" if (caller := os.environ.get("SUDO_USER")) else name


@dataclass(frozen=True)
class Actor:
    who: str = field(default_factory=system_user)
    via: str = "command"
    reason: str | None = None


THIS_USER = Actor()
