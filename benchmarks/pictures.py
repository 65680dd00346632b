"""Draws the manual's two comparisons into the folder that is its argument."""

import functools
import sys
from pathlib import Path

import numpy as np
import peers
from PIL import Image, ImageDraw, ImageFont

from echolume import despeckle

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.phantoms import layers, neck, psnr

_WIDTH, _GAP, _TITLE = (0.8, 1.5), 4, 28


def _draw(rows: list[dict[str, np.ndarray]], path: Path) -> None:
    height, width = (side + _GAP for side in rows[0]["original"].shape)
    sheet = Image.new("L", (width * len(rows[0]) - _GAP, _TITLE + height * len(rows) - _GAP))
    for x, name in enumerate(rows[0]):
        ImageDraw.Draw(sheet).text((x * width + 4, 2), name, 255, ImageFont.load_default(19))
        for y, row in enumerate(rows):
            sheet.paste(Image.fromarray(row[name].round().astype(np.uint8)), (x * width, _TITLE + y * height))
    sheet.save(path, quality=90, optimize=True)


def main(folder: Path) -> None:
    rows = [
        {
            "original": one.noisy,
            "tuned non-local means": peers.non_local_means(
                one.noisy, functools.partial(psnr, truth=one.truth)
            ),
            **{name: despeckle(one.noisy, preset=name) for name in ("flat", "natural", "clean")},
            "truth": one.truth,
        }
        for one in (neck(_WIDTH), layers(_WIDTH))
    ]
    _draw([{name: rows[0][name] for name in ("original", "natural", "clean")}], folder / "before-after.jpg")
    crops = [(rows[0], np.s_[20:320, 30:260]), (rows[1], np.s_[70:370, 40:270])]
    _draw(
        [{name: picture[crop] for name, picture in row.items()} for row, crop in crops],
        folder / "methods.jpg",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
