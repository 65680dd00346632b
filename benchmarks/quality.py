"""The presets, untuned, beside other filters that are tuned against the truth of each picture."""

import functools
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import peers

from echolume import despeckle, read_clip

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import tissue_scores
from support.phantoms import Phantom, layers, organs, phantom, point_contrast, psnr

Method = Callable[[np.ndarray, peers.Score], np.ndarray]

SAMPLES = Path(os.environ.get("ECHOLUME_SAMPLES", ""))
LAYOUTS = [phantom, functools.partial(phantom, shading=6), layers, organs]
WIDTHS = [(0.5, 0.7), (0.7, 1.2), (0.9, 1.7), (1.1, 2.2), (1.4, 2.7), (1.8, 3.2)]
PRESETS = {
    name: functools.partial(despeckle, preset=name, mask="off")
    for name in ("balanced", "flat", "natural", "clean")
}
METHODS: dict[str, Method] = {
    "input": lambda noisy, _: noisy,
    "blur": peers.gaussian_blur,
    "bilateral": peers.bilateral,
    "SRAD": peers.srad,
    "total var.": peers.total_variation,
    "NL means": peers.non_local_means,
    **{name: lambda noisy, _, run=run: run(noisy) for name, run in PRESETS.items()},
}


def _row(name: object, cells: Iterable[object], form: str = "") -> None:
    print(f"{name!s:30}", *(f"{cell:{form}}".rjust(11) for cell in cells), flush=True)


def _tissue() -> None:
    _row("Tissue: PSNR in dB", METHODS)
    rows = []
    for path in sorted(SAMPLES.glob("tissue/*_*.npz")):
        sample = dict(np.load(path))
        score = functools.partial(tissue_scores.scan_psnr, sample=sample)
        rows.append({name: score(method(sample["noisy"], score)) for name, method in METHODS.items()})
        _row(path.stem, rows[-1].values(), ".2f")
    _row("mean", (np.mean([row[name] for row in rows]) for name in METHODS), ".2f")
    _row(
        "least lead over NL means",
        (min(row[name] - row["NL means"] for row in rows) for name in METHODS),
        "+.2f",
    )


def _look_error(method: Method, look: np.ndarray, other: np.ndarray) -> float:
    return tissue_scores.look_error(
        method(look, lambda picture: -tissue_scores.look_error(picture, other)), other
    )


def _real_pairs() -> None:
    _row("Real pairs: squared error", METHODS)
    for name, looks in np.load(SAMPLES / "tissue/looks.npz").items():
        both = ((_look_error(one, *looks) + _look_error(one, *looks[::-1])) / 2 for one in METHODS.values())
        _row(name, both, ".1f")


def _false_and_faint() -> None:
    _row("Plain speckle: deviation left", PRESETS)
    for name, frame in np.load(SAMPLES / "tissue/plain.npz").items():
        _row(name, (run(frame).std() / frame.std() for run in PRESETS.values()), ".3f")
    _row("Faint targets: contrast kept", [*PRESETS, "input"])
    sample = dict(np.load(SAMPLES / "tissue/faint.npz"))
    pictures = [*(run(sample["noisy"]) for run in PRESETS.values()), sample["noisy"]]
    for kind in ("nodules", "specks"):
        _row(kind, (tissue_scores.contrast_kept(picture, sample, kind) for picture in pictures), ".3f")


def _shifts() -> None:
    _row("Shift of 1 or 3: RMS change", PRESETS)
    for path in sorted((SAMPLES / "ultrasound").iterdir()):
        if path.suffix != ".tsv":
            with read_clip(path) as clip:
                frame = np.atleast_3d(clip[len(clip) // 2])[..., :3].mean(axis=2).round().astype(np.uint8)
            _row(path.name, (tissue_scores.shift_change(run, frame) for run in PRESETS.values()), ".2f")


def _phantoms() -> None:
    groups: dict[object, list[Phantom]] = {
        path.stem: [Phantom(**np.load(path))] for path in sorted(SAMPLES.glob("phantoms/*.npz"))
    }
    for index, width in enumerate(WIDTHS):
        groups[width] = [make(width, 200 + 10 * index + at) for at, make in enumerate(LAYOUTS)]

    def scores(method: Method, one: Phantom) -> tuple[float, float]:
        picture = method(one.noisy, functools.partial(psnr, truth=one.truth))
        return psnr(picture, one.truth), point_contrast(picture, one.truth, one.points)

    _row("Phantoms: PSNR, points kept", METHODS)
    for name, group in groups.items():
        means = (np.mean([scores(method, one) for one in group], axis=0) for method in METHODS.values())
        _row(name, ("{:.2f} {:.2f}".format(*mean) for mean in means))


def main() -> None:
    if (SAMPLES / "tissue").is_dir():
        for table in (_tissue, _real_pairs, _false_and_faint, _shifts):
            table()
    else:
        print("Without ECHOLUME_SAMPLES there are only simulated phantoms.")
    _phantoms()


if __name__ == "__main__":
    main()
