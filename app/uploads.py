"""Routes that take a picture. It is read in memory and not kept: only the chosen person's crop goes into a case."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response

from app.cases import new_case, picture_key
from app.parameters import LARGEST_ID, Asking, opened_case
from app.replies import reply, shown
from index import Box, ChoosePersonError, Index, MosError, limits
from index.queries import load_picture

PHOTO_PX = 1600


async def _upload(request: Request) -> bytes:
    most, content = limits.UPLOAD_MEGABYTES * 1_000_000, bytearray()
    too_large = MosError(f"The picture is larger than the limit of {limits.UPLOAD_MEGABYTES} MB. Choose a smaller one.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    async for chunk in request.stream():
        content += chunk
        if len(content) > most:
            raise too_large
    return bytes(content)


Upload = Annotated[bytes, Depends(_upload)]


def routes(index: Index) -> APIRouter:
    router = APIRouter()

    @router.post("/pictures")
    def add_picture(
        upload: Upload,
        visitor: Asking,
        case: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None,
        box: Annotated[Box | None, Query()] = None,
    ) -> Response:
        """Add its person to a case, or to a new one. Where it is not clear who, the page sends it again with a box."""
        given = None if case is None else opened_case(index, visitor, case)
        pixels = load_picture(upload)
        try:
            crop = index.crop_of(pixels, box)
        except ChoosePersonError as error:
            return _choice(pixels, error.people)
        owner = given or new_case(index, visitor)
        owner.add_crop(crop, visitor.id)
        return reply(case=owner.id, key=picture_key(crop))

    @router.post("/people")
    def people(upload: Upload) -> Response:
        pixels = load_picture(upload)
        return _choice(pixels, index.people_in(pixels))

    return router


def _choice(pixels: np.ndarray, people: list[Box]) -> Response:
    return reply(photo=shown(pixels, PHOTO_PX), width=pixels.shape[1], height=pixels.shape[0], people=people)
