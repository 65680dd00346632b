"""The presets, untuned, beside other filters that are tuned against the truth of each phantom.

With a file's name as its argument, it also draws them side by side.
"""

import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import peers
from PIL import Image, ImageDraw, ImageFont

from echolume import despeckle

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.phantoms import Phantom, layers, organs, phantom, point_contrast, psnr

LAYOUTS = {
    "discs": phantom,
    "shaded discs": functools.partial(phantom, shading=6),
    "layers": layers,
    "organs": organs,
}
WIDTHS = [(0.5, 0.7), (0.7, 1.2), (0.9, 1.7), (1.1, 2.2), (1.4, 2.7), (1.8, 3.2)]
METHODS = {
    "input": lambda noisy, _: noisy,
    "bilateral": peers.bilateral,
    "SRAD": peers.srad,
    "total variation": peers.total_variation,
    "non-local means": peers.non_local_means,
    **{
        name: lambda noisy, _, name=name: despeckle(noisy, preset=name)
        for name in ("classic", "balanced", "flat")
    },
}
_DRAWN_WIDTH, _DRAWN = (0.9, 1.7), ("input", "total variation", "non-local means", "balanced", "flat")
_CROP, _TITLE = 256, 24


def _groups() -> Iterator[tuple[object, list[Phantom]]]:
    for path in sorted(Path(os.environ.get("ECHOLUME_SAMPLES", ""), "phantoms").glob("*.npz")):
        yield path.stem, [Phantom(**np.load(path))]
    for index, width in enumerate(WIDTHS):
        yield width, [make(width, 200 + 10 * index + at) for at, make in enumerate(LAYOUTS.values())]


def _draw(phantoms: list[Phantom], results: dict[str, list[np.ndarray]], path: str) -> None:
    columns = {name: results[name] for name in _DRAWN} | {"truth": [one.truth for one in phantoms]}
    rows = [(1, np.s_[60:316, 20:276]), (2, np.s_[130:386, 40:296]), (3, np.s_[10:266, 128:384])]
    sheet = Image.new("L", ((_CROP + 2) * len(columns), _TITLE + (_CROP + 2) * len(rows)), 255)
    for x, (name, pictures) in enumerate(columns.items()):
        ImageDraw.Draw(sheet).text((x * (_CROP + 2) + 2, 2), name, 0, ImageFont.load_default(17))
        for y, (index, crop) in enumerate(rows):
            tile = Image.fromarray(np.rint(pictures[index][crop]).clip(0, 255).astype(np.uint8))
            sheet.paste(tile, (x * (_CROP + 2), _TITLE + y * (_CROP + 2)))
    sheet.save(path, quality=88, optimize=True)


def main() -> None:
    print(f"Mean PSNR and point contrast over {', '.join(LAYOUTS)}; then flat's least lead and contrast")
    print(f"{'':12}", *(f"{name:16}" for name in METHODS))
    for group, phantoms in _groups():
        results = {
            name: [method(one.noisy, functools.partial(psnr, truth=one.truth)) for one in phantoms]
            for name, method in METHODS.items()
        }
        scores = {
            name: np.array(
                [
                    (psnr(picture, one.truth), point_contrast(picture, one.truth, one.points))
                    for picture, one in zip(pictures, phantoms, strict=True)
                ]
            )
            for name, pictures in results.items()
        }
        means = ("{:.2f} dB {:.2f}   ".format(*found.mean(axis=0)) for found in scores.values())
        lead, points = (scores["flat"] - scores["non-local means"])[:, 0].min(), scores["flat"][:, 1].min()
        print(f"{group!s:12}", *means, f"{lead:+.2f} dB {points:.2f}", flush=True)
        if group == _DRAWN_WIDTH and len(sys.argv) > 1:
            _draw(phantoms, results, sys.argv[1])


if __name__ == "__main__":
    main()
