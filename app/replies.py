"""Answers and refusals, as the page reads them."""

import base64
import json
from dataclasses import is_dataclass
from datetime import datetime

import numpy as np
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError

from app.visitors import ForbiddenError
from index.media.pictures import encode_jpeg
from mos_model.resizing import resize

SHOWN_QUALITY = 85


def reply(status: int = 200, /, **fields: object) -> Response:
    """JSON, in which a time keeps the site's offset and bytes are a JPEG's data address."""
    return Response(json.dumps(fields, default=_plain), status, media_type="application/json")


def refused(_: Request, error: Exception) -> Response:
    return reply(403 if isinstance(error, ForbiddenError) else 400, problem=str(error))


def malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return reply(422, problem=f"The request's {first['loc'][-1]} cannot be used: {first['msg']}.")


def shown(pixels: np.ndarray, longest_side: int) -> bytes:
    """A JPEG for the screen."""
    height, width = pixels.shape[:2]
    if (scale := longest_side / max(height, width)) < 1:
        pixels = resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1))
    return encode_jpeg(pixels, SHOWN_QUALITY)


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, bytes):
        return "data:image/jpeg;base64," + base64.b64encode(value).decode()
    if is_dataclass(value):
        return vars(value)
    raise TypeError(f"{type(value)} has no JSON form")
