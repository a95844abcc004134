"""From a picture as users have it to square bytes."""

import io
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from metarl_l2f.common.errors import UserError
from metarl_l2f.supervised.data.classes import Picture, fingerprint

# Whatever a file's name says. Among the formats left out, EPS would start an interpreter.
FORMATS = {"AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"}
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
# A shape whose darker parts are still this light would vanish on white.
NEARLY_WHITE = 215
# A picture that peaks this many times higher than nearly all others does not set their scale.
OUTLIER = 4


class Levels(NamedTuple):
    """The range of values of a deep picture: one of more than eight bits."""

    low: float
    high: float
    is_float: bool


Exposure = Mapping[bool, Levels]
"""The range of a set's deep pictures: those of floats, and those of whole numbers."""


class Decoded(NamedTuple):
    pixels: NDArray[np.uint8]
    """[size, size, channels]"""
    fingerprint: int
    """The same at any size, and in any lossless format."""
    levels: Levels | None
    """If it is deep."""


def decode(
    picture: Picture, size: int, channels: int, exposure: Exposure | None = None, owner: str = ""
) -> Decoded:
    if isinstance(picture, np.ndarray) and picture.shape == (size, size, channels):
        return Decoded(picture, fingerprint(np.broadcast_to(picture, (size, size, 3))), None)
    with _explained(picture, owner):
        image, levels = _read(picture, exposure or {})
        mark = fingerprint(np.asarray(image.convert("RGB")))
        image = image.convert("L" if channels == 1 else "RGB")
    resized = image.resize((size, size), Image.Resampling.LANCZOS)
    return Decoded(np.asarray(resized).reshape(size, size, channels), mark, levels)


def read_image(picture: Picture, exposure: Exposure | None = None) -> Image.Image:
    """Upright, opaque and RGB. Without an exposure, a deep picture has its own."""
    with _explained(picture, ""):
        return _read(picture, exposure or {})[0].convert("RGB")


def exposure_of(levels: Iterable[Levels | None]) -> Exposure:
    """One scale for a whole set, so that a darker picture stays darker."""
    deep = [one for one in levels if one]
    exposure = {}
    for is_float in {one.is_float for one in deep}:
        lows, highs = np.array([one[:2] for one in deep if one.is_float == is_float]).T
        usual = np.quantile(highs, 0.9, method="lower")
        high = highs[highs <= OUTLIER * usual].max() if usual > 0 else highs.max()
        exposure[is_float] = Levels(float(lows.min()), float(high), is_float)
    return exposure


def measure_exposure(pictures: Iterable[Picture]) -> Exposure:
    levels = []
    for picture in pictures:
        with _explained(picture, ""), _open(picture) as image:
            levels.append(_levels(_deep_values(picture, image)))
    return exposure_of(levels)


@contextmanager
def _explained(picture: Picture, owner: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        name = picture if isinstance(picture, Path) else f"An image of the class '{owner}'"
        raise UserError(
            f"{name} cannot be read as an image ({error}). Remove it, or save it as PNG or JPEG."
        ) from None


def _read(picture: Picture, exposure: Exposure) -> tuple[Image.Image, Levels | None]:
    with _open(picture) as opened:
        values = _deep_values(picture, opened)
        image = ImageOps.exif_transpose(opened)
    if values is None or (levels := _levels(values)) is None:
        return _opaque(image), None
    shown = Image.fromarray(_eight_bit(values, exposure.get(levels.is_float, levels)))
    if image.mode == "RGBA":
        shown.putalpha(image.getchannel("A"))
    return _opaque(shown), levels


def _open(picture: Picture) -> Any:
    if isinstance(picture, np.ndarray):
        return Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    Image.init()
    source = io.BytesIO(picture) if isinstance(picture, bytes) else picture
    return Image.open(source, formats=[name for name in Image.OPEN if name in FORMATS])


def _deep_values(picture: Picture, image: Any) -> NDArray[Any] | None:
    """Upright, and only of a deep picture, which `convert` would clip or cut to its high bytes."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(ImageOps.exif_transpose(image))
    if not any(DEEP_COLOUR.search(str(tile.args)) for tile in getattr(image, "tile", ())):
        return None
    # Pillow has no 16-bit colour. Told the other byte order, it reads the low bytes.
    with _open(picture) as again:
        again.tile = [tile._replace(args=_in_other_order(tile.args)) for tile in again.tile]
        high, low = (np.asarray(ImageOps.exif_transpose(one))[..., :3] for one in (image, again))
    return high.astype(np.uint16) << 8 | low


def _in_other_order(arguments: Any) -> Any:
    if isinstance(arguments, tuple):
        return (_in_other_order(arguments[0]), *arguments[1:])
    return DEEP_COLOUR.sub(lambda match: match[1] + OTHER_BYTE[match[2]], arguments)


def _levels(values: NDArray[Any] | None) -> Levels | None:
    if values is None:
        return None
    finite = values[np.isfinite(values)]
    return Levels(
        float(finite.min(initial=0)), float(finite.max(initial=0)), values.dtype.kind == "f"
    )


def _eight_bit(values: NDArray[Any], levels: Levels) -> NDArray[np.uint8]:
    """Black is zero, or the lowest value below it. White is the top of the bits that are used."""
    span = levels.high - levels.low or 1
    shifted = np.nan_to_num(values.astype(np.float64), posinf=levels.high, neginf=0) - levels.low
    if span <= 1:
        scaled = np.round(shifted * 255 / (1 if span > 1 / 8 else span))
    else:
        bits = math.ceil(math.log2(span + 1))
        scaled = shifted * 2.0 ** (8 - bits if span < 32 or bits > 8 else 0)
    return scaled.clip(0, 255).astype(np.uint8)


def _opaque(image: Image.Image) -> Image.Image:
    """On white, unless that would hide it."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    grey, alpha = np.moveaxis(np.asarray(image.convert("LA")), -1, 0)
    shown = grey[alpha > alpha.max() // 2]
    is_light = shown.size and np.quantile(shown, 0.02) >= NEARLY_WHITE
    return Image.alpha_composite(
        Image.new("RGBA", image.size, "black" if is_light else "white"), image
    )
