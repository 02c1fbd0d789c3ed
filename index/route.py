"""Where a person went: confirmed and likely hits, in order of time."""

from dataclasses import dataclass

from index.answers import Hit


@dataclass(frozen=True)
class Route:
    lanes: dict[str, list[Hit]]
    """By camera, in the order in which the person reached them."""
    last_confirmed: Hit | None
    """They were last seen at its `end`."""

    @classmethod
    def of(cls, hits: list[Hit]) -> "Route":
        lanes: dict[str, list[Hit]] = {}
        for hit in sorted(hits, key=lambda hit: hit.start.timestamp()):
            if hit.confirmed or hit.strength == "strong":
                lanes.setdefault(hit.camera, []).append(hit)
        return cls(
            lanes, max((hit for hit in hits if hit.confirmed), key=lambda hit: hit.end.timestamp(), default=None)
        )
