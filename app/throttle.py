"""Slowing down the guessing of passwords."""

import time

from index import limits


class Throttle:
    """Counts recent failures by name and by sender. The caller takes one attempt at a time."""

    def __init__(self) -> None:
        self._failures: list[tuple[float, str, str]] = []

    def wait_s(self, name: str, sender: str) -> float:
        """How long until the next attempt is allowed; zero if it is now."""
        since = time.monotonic() - 60 * limits.FAILURE_MINUTES
        self._failures = [failure for failure in self._failures if failure[0] > since]
        counts = (
            ([at for at, tried, _ in self._failures if tried == name], limits.FAILURES_PER_NAME),
            ([at for at, _, source in self._failures if source == sender], limits.FAILURES_PER_ADDRESS),
        )
        return max((times[-most] - since for times, most in counts if len(times) >= most), default=0)

    def note_failure(self, name: str, sender: str) -> None:
        self._failures.append((time.monotonic(), name, sender))
