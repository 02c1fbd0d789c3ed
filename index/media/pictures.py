"""Pictures, as upright RGB arrays of shape (height, width, 3)."""

import io
import logging
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from index import limits
from mos_model.errors import MosError

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"}
)
FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF"]

with suppress(ModuleNotFoundError):  # a machine that only trains may lack it
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")
Image.MAX_IMAGE_PIXELS = None  # check_size applies the stated limit
warnings.filterwarnings("ignore", module=r"PIL\.")  # damaged metadata beside whole pixels
logging.getLogger("PIL").setLevel(logging.CRITICAL)  # it logs what it then raises


class MediaError(MosError):
    """A file that cannot be read. The message is the cause alone; the caller names the file."""


def check_size(width: int, height: int) -> None:
    if width * height > limits.MEGAPIXELS * 1e6:
        raise MediaError(f"it has {width * height / 1e6:.0f} megapixels, and the limit is {limits.MEGAPIXELS}")


@contextmanager
def open_picture(source: Path | bytes) -> Iterator[Image.Image]:
    """Open a picture by its content, whatever its name. Any failure to decode it in the block is a MediaError."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
            check_size(*image.size)
            yield image
    except UnidentifiedImageError:
        empty = not (len(source) if isinstance(source, bytes) else source.stat().st_size)
        raise MediaError("the file is empty" if empty else "it is not a picture in a known format") from None
    except MediaError:
        raise
    except Exception as error:  # Pillow lets through whatever a damaged file makes its parsers raise
        raise MediaError(getattr(error, "strerror", None) or " ".join(str(error).split()) or repr(error)) from error


def read_picture(source: Path | bytes) -> np.ndarray:
    with open_picture(source) as image:
        return pixels(image)


def pixels(image: Image.Image) -> np.ndarray:
    """Upright sRGB bytes. Transparency is laid on white."""
    profile = image.info.get("icc_profile")
    image.load()
    with suppress(SyntaxError, LookupError, struct.error):  # broken EXIF beside whole pixels
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        image = _to_srgb(image, profile)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def taken_at(image: Image.Image) -> datetime | None:
    """When the picture was taken, by its EXIF: aware if that gives an offset, else as the camera's clock read."""
    try:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        taken = datetime.strptime(tags[ExifTags.Base.DateTimeOriginal].strip("\0 "), "%Y:%m:%d %H:%M:%S")
    except (LookupError, ValueError, TypeError, SyntaxError, struct.error, AttributeError):
        return None
    with suppress(ValueError):  # the standard writes an unknown offset as blanks
        offset = str(tags.get(ExifTags.Base.OffsetTimeOriginal)).strip("\0 ")
        taken = taken.replace(tzinfo=datetime.strptime(offset, "%z").tzinfo)
    return plausible(taken)


def plausible(moment: datetime) -> datetime | None:
    """None for what a device writes when its clock was never set: 1904, 1970, 1980, or the first day of 2000."""
    return moment if datetime(2000, 1, 2) <= moment.replace(tzinfo=None) < datetime(2100, 1, 1) else None


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        stored = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(stored):
            return image
        return ImageCms.profileToProfile(image, stored, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):  # viewers, too, show a picture whose profile is broken
        return image


def encode_jpeg(picture: np.ndarray, quality: int = 92) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()
