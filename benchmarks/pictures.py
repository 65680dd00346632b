"""Draw the manual's pictures from simulated data. It needs a screen, or xvfb-run.

Usage: pictures.py FOLDER [GROUP...], where a group is `comparisons` or a key of `_SCREENSHOTS`.
"""

import functools
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PySide6.QtCore import QCoreApplication, Qt
from screenshots import clips, measuring, other_tabs, studies, volumes
from screenshots.window import new_window

from echolume import despeckle
from echolume.app.launch import create_application
from support.phantoms import layers, neck, psnr

_SPECKLE_WIDTH = (0.8, 1.5)
_GAP = 4
_TITLE = 28
_SCREENSHOTS = {
    "clip": clips.draw_clip,
    "live": clips.draw_live,
    "mask": clips.draw_mask,
    "batch": clips.draw_batch,
    "measure": measuring.draw_measure,
    "doppler": measuring.draw_doppler,
    "keep": measuring.draw_keep,
    "figure": measuring.draw_figure,
    "study": studies.draw_study,
    "compare": studies.draw_compare,
    "share": studies.draw_share,
    "pacs": studies.draw_pacs,
    "bmode": clips.draw_bmode,
    "volume": volumes.draw_volume,
    "segment": volumes.draw_segment,
    "sweep": volumes.draw_sweep,
    "spectrum": other_tabs.draw_spectrum,
    "omp": other_tabs.draw_omp,
}


def _draw(rows: list[dict[str, np.ndarray]], path: Path) -> None:
    height, width = (side + _GAP for side in rows[0]["original"].shape)
    canvas = Image.new("L", (width * len(rows[0]) - _GAP, _TITLE + height * len(rows) - _GAP))
    for x, name in enumerate(rows[0]):
        ImageDraw.Draw(canvas).text((x * width + 4, 2), name, 255, ImageFont.load_default(19))
        for y, row in enumerate(rows):
            canvas.paste(
                Image.fromarray(row[name].round().astype(np.uint8)), (x * width, _TITLE + y * height)
            )
    canvas.save(path, quality=90, optimize=True)


def comparisons(folder: Path) -> None:
    import peers  # Only these pictures need the `bench` extra.

    rows = [
        {
            "original": one.noisy,
            "tuned non-local means": peers.non_local_means(
                one.noisy, functools.partial(psnr, truth=one.truth)
            ),
            **{name: despeckle(one.noisy, preset=name) for name in ("flat", "natural", "clean")},
            "truth": one.truth,
        }
        for one in (neck(_SPECKLE_WIDTH), layers(_SPECKLE_WIDTH))
    ]
    _draw([{name: rows[0][name] for name in ("original", "natural", "clean")}], folder / "before-after.jpg")
    crops = [(rows[0], np.s_[20:320, 30:260]), (rows[1], np.s_[70:370, 40:270])]
    _draw(
        [{name: picture[crop] for name, picture in row.items()} for row, crop in crops],
        folder / "methods.jpg",
    )


def screenshots(folder: Path, groups: list[str]) -> None:
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application = create_application()
    for group in groups:
        with new_window() as ui:
            _SCREENSHOTS[group](ui, folder)
    application.quit()


def main(folder: Path, groups: list[str]) -> None:
    if "comparisons" in groups:
        comparisons(folder)
    screenshots(folder, [group for group in groups if group != "comparisons"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["comparisons", *_SCREENSHOTS])
