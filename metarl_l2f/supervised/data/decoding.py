"""From a picture as users have it to square bytes."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from metarl_l2f.errors import UserError
from metarl_l2f.supervised.data.classes import Picture

# Whatever a file's name says. Among the formats left out, EPS would start an interpreter.
FORMATS = {"AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"}


def decode(picture: Picture, size: int, channels: int, owner: str = "") -> NDArray[np.uint8]:
    """[size, size, channels]"""
    if isinstance(picture, np.ndarray) and picture.shape == (size, size, channels):
        return picture
    image = read_image(picture, "L" if channels == 1 else "RGB", owner)
    resized = image.resize((size, size), Image.Resampling.LANCZOS)
    return np.asarray(resized).reshape(size, size, channels)


def read_image(picture: Picture, mode: str = "RGB", owner: str = "") -> Image.Image:
    """Upright, and on white where it is transparent."""
    try:
        with _open(picture) as image:
            return _eight_bit_opaque(ImageOps.exif_transpose(image)).convert(mode)
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        name = picture if isinstance(picture, Path) else f"An image of the class '{owner}'"
        raise UserError(
            f"{name} cannot be read as an image ({error}). Remove it, or save it as PNG or JPEG."
        ) from None


def _open(picture: Picture) -> Image.Image:
    if isinstance(picture, np.ndarray):
        return Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    Image.init()
    source = io.BytesIO(picture) if isinstance(picture, bytes) else picture
    return Image.open(source, formats=[name for name in Image.OPEN if name in FORMATS])


def _eight_bit_opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image
