"""The numbered objects, and the false-colour map. Drawn with Pillow: Matplotlib takes longer to load than a cube."""

import colorsys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from spectrasort.cubes.extract import Found
from spectrasort.files import atomic_write
from spectrasort.spectra.spectra import Array

Colour = tuple[int, int, int]

DOUBTFUL: Colour = (170, 170, 170)
# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = [(230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (0, 114, 178), (213, 94, 0), (204, 121, 167)]
_OUTLINE: Colour = (255, 200, 0)
_LEAST_SIDE = 640
_MOST_NUMBERS = 5000
_TEXT_SIZE, _ROW = 14, 22
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "msyh.ttc", "Arial Unicode.ttf", "DejaVuSans.ttf")


def class_colours(count: int) -> list[Colour]:
    hues = (colorsys.hsv_to_rgb(number * 0.618 % 1, 0.7, 1 - 0.2 * (number % 3)) for number in range(count))
    return (
        _COLOURS[:count] if count <= len(_COLOURS) else [(int(255 * r), int(255 * g), int(255 * b)) for r, g, b in hues]
    )


def draw_objects(found: Found, path: Path) -> None:
    _save(_annotated(_grey(found.picture), found, _OUTLINE), path)


def draw_map(found: Found, codes: Array, legend: Mapping[str, Colour], path: Path) -> None:
    """`codes` gives each pixel's entry in the legend, from 1; 0 is background."""
    palette = np.array([(0, 0, 0), *legend.values()], np.uint8)
    scene = _annotated(np.where(codes[..., None] > 0, palette[codes], _grey(found.picture) // 3), found, (0, 0, 0))
    font = _font(list(legend))
    width = int(max(map(font.getlength, legend))) + 3 * _ROW
    page = Image.new("RGB", (scene.width + width, max(scene.height, _ROW * (len(legend) + 1))), "white")
    page.paste(scene)
    pen = ImageDraw.Draw(page)
    for row, (name, colour) in enumerate(legend.items()):
        left, top = scene.width + _ROW // 2, _ROW // 2 + row * _ROW
        pen.rectangle((left, top, left + _TEXT_SIZE, top + _TEXT_SIZE), colour)
        pen.text((left + _ROW, top + _TEXT_SIZE // 2), name, "black", font, anchor="lm")
    _save(page, path)


def _grey(picture: Array) -> Array:
    known = picture[np.isfinite(picture)]
    low, high = np.quantile(known[:: known.size // 20_000 + 1], [0.002, 0.998]) if known.size else (0, 1)
    shade = np.nan_to_num((picture - np.float32(low)) * np.float32(255 / ((high - low) or 1))).clip(0, 255)
    return np.repeat(shade.astype(np.uint8)[..., None], 3, axis=2)


def _annotated(pixels: Array, found: Found, outline: Colour) -> Image.Image:
    """Enlarged, with each region outlined and each object numbered."""
    zoom = -(-_LEAST_SIDE // max(found.regions.shape))
    pixels, regions = (array.repeat(zoom, 0).repeat(zoom, 1) for array in (pixels, found.regions))
    pixels[1:][regions[1:] != regions[:-1]] = outline
    pixels[:, 1:][regions[:, 1:] != regions[:, :-1]] = outline
    image, places, font = Image.fromarray(pixels), found.places(), ImageFont.load_default(_TEXT_SIZE)
    pen = ImageDraw.Draw(image)
    for number in np.unique(found.owners)[:_MOST_NUMBERS]:
        x, y = ((places[axis][found.owners == number].mean() + 0.5) * zoom for axis in "xy")
        pen.rectangle(pen.textbbox((x, y), f" {number} ", font, anchor="mm"), "black")
        pen.text((x, y), str(number), "white", font, anchor="mm")
    return image


def _font(texts: Sequence[str]) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has only English letters."""
    for name in () if "".join(texts).isascii() else _WIDE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _TEXT_SIZE)
    return ImageFont.load_default(_TEXT_SIZE)


def _save(image: Image.Image, path: Path) -> None:
    with atomic_write(path) as stream:
        image.save(stream, "PNG", compress_level=1)
