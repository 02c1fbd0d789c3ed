"""The parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Path, Query

from index import Filters

LARGEST_ID = 2**63 - 1
MOST_CARDS = 2_000

Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Count = Annotated[int, Query(ge=1, le=MOST_CARDS)]
Cameras = Annotated[tuple[str, ...], Query()]


async def _filters(camera: Cameras = (), after: str = "", before: str = "") -> Filters:
    return Filters(camera, after.strip(), before.strip())


Narrowed = Annotated[Filters, Depends(_filters)]
