"""Which stretches of a recording were decoded whole, and which were not."""

SHORTEST_HOLE_S = 1.0  # shorter pauses are a variable frame rate
HOLE_STEPS = 3  # and so are a few missing frames of a slow camera


class Coverage:
    """Follows the offsets of consecutive frames. Gaps are kept from `start_s` on.

    `listed` says that the file lists every frame, so that none can be lost unnoticed: a hole between sound frames is
    then a pause, as a recorder makes when nothing moves.
    """

    def __init__(self, start_s: float, rate: float, *, listed: bool) -> None:
        self.gaps: list[tuple[float, float]] = []
        self.pauses: list[tuple[float, float]] = []
        self._listed = listed
        self.end_s = 0.0
        self._start_s = start_s
        self._step_s = 1 / rate
        self._last_s: float | None = None
        self._damaged = False
        self._after_hole = False

    def add(self, offset_s: float, *, after_loss: bool, damaged: bool, key: bool) -> None:
        hole = self._is_hole(offset_s)
        if after_loss or damaged or self._damaged:
            self._mark(self.end_s, offset_s)
        elif hole:
            self._mark_hole(offset_s)
        # Two holes in a row are a camera that slowed down.
        if self._last_s is not None and (not hole or self._after_hole):
            self._step_s = offset_s - self._last_s
        self._after_hole = hole
        self._last_s, self.end_s = offset_s, round(offset_s + self._step_s, 9)
        self._damaged = damaged or (self._damaged and not key)  # later frames are predicted from a damaged one
        if self._damaged:
            self._mark(offset_s, self.end_s)

    def stop(self, next_s: float, end_s: float) -> None:
        """Reading stops at `end_s`, and the next frame is at `next_s`."""
        if self._is_hole(next_s):
            self._mark_hole(end_s)

    def finish(self, promised_s: float) -> None:
        """The file ended, and its header had promised frames up to `promised_s`."""
        if self._damaged or promised_s - self.end_s > max(SHORTEST_HOLE_S / 2, HOLE_STEPS * self._step_s):
            self._mark(self.end_s, promised_s)

    def _is_hole(self, offset_s: float) -> bool:
        if self._last_s is None:
            return offset_s > 0
        return offset_s - self._last_s > max(SHORTEST_HOLE_S, HOLE_STEPS * self._step_s) + 1e-6

    def _mark_hole(self, end_s: float) -> None:
        self._mark(self.end_s, end_s, paused=self._listed and self._last_s is not None and not self._damaged)

    def _mark(self, start_s: float, end_s: float, *, paused: bool = False) -> None:
        spans = self.pauses if paused else self.gaps
        start_s = max(start_s, self._start_s)
        if end_s <= start_s:
            return
        if spans and start_s <= spans[-1][1] + 1e-6:
            earlier = spans.pop()
            start_s, end_s = earlier[0], max(earlier[1], end_s)
        spans.append((start_s, end_s))
