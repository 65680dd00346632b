"""Pages of blanked pictures, on which a person checks that no text is left."""

import io
import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import range_spanning
from echolume.formats.luma import to_8_bits
from echolume.formats.staging import staged

if TYPE_CHECKING:
    from PIL.Image import Image

PAGE_NAME = "contact-sheet-{:04d}.png"
_TILE = (800, 600)  # Most scanners' pictures fit without shrinking, once the blank border is cut off.
_COLUMNS = 3
_ROWS = 4
_CAPTION = 30
_GAP = 8
_PAPER = (48, 52, 60)


@dataclass(frozen=True)
class _Tile:
    label: str
    view: str
    start: int
    size: int


class ContactSheet:
    """Collects pictures from any thread. They wait in a temporary file that has no name, not in memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tiles: list[_Tile] = []
        self._store: IO[bytes] | None = None

    def add(self, label: str, frames: Iterable[np.ndarray]) -> None:
        """Add a file's blanked frames, which are read once, in order.

        A still is shown as it is. A cine is shown as each pixel's brightest and darkest value over time, so
        that light or dark text shows even if it is on one frame only.
        """
        views = _views(frames)
        if not views:
            raise InputError(f"{label}: it holds no frames")
        encoded = {view: _encoded(picture) for view, picture in views.items()}
        with self._lock:
            if self._store is None:
                self._store = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._store.close)
            for view, data in encoded.items():
                start = self._store.seek(0, io.SEEK_END)
                self._store.write(data)
                self._tiles.append(_Tile(label, view, start, len(data)))

    def write(self, folder: Path) -> list[Path]:
        """Write the pages, in the order of the labels, and return them. Earlier pages are never replaced."""
        with self._lock:
            tiles = sorted(self._tiles, key=lambda tile: tile.label)
            names = (Path(folder, PAGE_NAME.format(number)) for number in itertools.count(1))
            unused = (path for path in names if not path.exists())
            paths = []
            for first in range(0, len(tiles), _COLUMNS * _ROWS):
                paths.append(next(unused))
                with staged(paths[-1:]) as (temporary,):
                    self._page(tiles[first : first + _COLUMNS * _ROWS]).save(temporary, compress_level=3)
            return paths

    def _page(self, tiles: list[_Tile]) -> "Image":
        from PIL import Image, ImageDraw, ImageFont

        assert self._store is not None
        width = _TILE[0] + _GAP
        height = _TILE[1] + _CAPTION + _GAP
        rows = -(-len(tiles) // _COLUMNS)
        page = Image.new("RGB", (min(len(tiles), _COLUMNS) * width + _GAP, rows * height + _GAP), _PAPER)
        draw = ImageDraw.Draw(page)
        font = ImageFont.load_default(16)
        for number, tile in enumerate(tiles):
            left = _GAP + number % _COLUMNS * width
            top = _GAP + number // _COLUMNS * height
            caption = " ".join(f"{tile.label} {tile.view}".split())
            while draw.textlength(caption, font) > _TILE[0]:  # The end of a path tells files apart.
                caption = "..." + caption[4:]
            draw.text((left, top + 4), caption, "white", font)
            self._store.seek(tile.start)
            with Image.open(io.BytesIO(self._store.read(tile.size))) as picture:
                page.paste(picture, (left, top + _CAPTION))
        return page


def _views(frames: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """The pictures that stand for these frames, in 8 bits and without their blank border, by caption."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        return {}
    brightest = first.copy()
    darkest = first.copy()
    count = 1
    for frame in frames:
        np.maximum(brightest, frame, out=brightest)
        np.minimum(darkest, frame, out=darkest)
        count += 1
    views = {"": first}
    if count > 1:
        views = {f"(brightest of {count} frames)": brightest, f"(darkest of {count} frames)": darkest}
    if first.dtype != np.uint8:
        span = range_spanning(float(darkest.min()), float(brightest.max()))
        views = {view: to_8_bits(picture, span) for view, picture in views.items()}
    shown = np.atleast_3d(brightest).max(axis=-1) > darkest.min()
    if not shown.any():
        return views
    rows = np.flatnonzero(shown.any(axis=1))
    columns = np.flatnonzero(shown.any(axis=0))
    around = np.s_[max(rows[0] - 4, 0) : rows[-1] + 5, max(columns[0] - 4, 0) : columns[-1] + 5]
    return {view: picture[around] for view, picture in views.items()}


def _encoded(pixels: np.ndarray) -> bytes:
    from PIL import Image, ImageOps

    picture = ImageOps.pad(Image.fromarray(pixels), _TILE, Image.Resampling.LANCZOS, "black")
    data = io.BytesIO()
    picture.save(data, "PNG", compress_level=1)
    return data.getvalue()
