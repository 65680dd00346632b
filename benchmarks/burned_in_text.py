"""How much burned-in text is removed, how much tissue is lost, and what is refused.

python benchmarks/burned_in_text.py SAMPLES [--parts names kept refused ocr] [--seed N] [--fonts FOLDER]
"""

import argparse
import collections
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import report
from PIL import Image, ImageFont

from echolume.deidentification.blanking import Blanking, find_blanking
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.tissue.analysis import analyse_clip
from echolume.tissue.morphology import dilated, eroded

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import burned_text as made
from support import ocr

NAMES = (
    "MUSTERMANN^ERIKA",
    "Okafor, Chidi",
    "J. Lindqvist",
    "ID 40817263",
    "12/08/1964",
    "Li Wei",
    "ROSSI M",
)
NAMES += ("Иванова Анна", "Παπαδάκης Ν.")
CHINESE = ("王小明", "山田 太郎", "김민준")
COLOURS = {
    "white": (255, 255, 255),
    "grey": (175, 175, 175),
    "yellow": (255, 235, 40),
    "cyan": (40, 230, 240),
    "black": (0, 0, 0),
}
SCREENS = (made.sector, made.dual, made.colour_flow, made.spectral, made.m_mode)
NAMES_IN_A_PICTURE = 3
FAINT = 60  # Levels between the ink and what lies under it.
PHOTOGRAPHS = "astronaut brick camera chelsea clock coffee coins grass gravel moon page retina rocket text"


def clips(samples: Path) -> Iterator[Clip]:
    for path in sorted((samples / "ultrasound").iterdir()):
        if path.suffix != ".tsv":
            with read_clip(path) as clip:
                yield clip


def blanking_unless_refused(clip: Clip) -> Blanking | None:
    try:
        return find_blanking(clip)
    except InputError as error:
        report(clip.name, f"refused: {error}")
        return None


def backgrounds(samples: Path) -> list[made.Screen]:
    """Real frames and made screens. `kept` is where names go: all that blanking would keep."""
    screens = [make() for make in SCREENS]
    for clip in clips(samples):
        if min(clip.shape[:2]) >= 240 and clip.shape[1] < 1500:
            screens.append(made.Screen(made.as_rgb(clip[len(clip) // 2]), None, clip.regions))
    masks = (find_blanking(made.clip_of(each.pixels, regions=each.regions)).mask for each in screens)
    return [screen._replace(kept=~mask) for screen, mask in zip(screens, masks, strict=True)]


def burn_name(
    rng: np.random.Generator, pixels: np.ndarray, places: np.ndarray, fonts: list[Path]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the picture with a name in it, the name's pixels, and the groups that it counts in."""
    font = fonts[rng.integers(len(fonts))]
    is_chinese = font.suffix == ".ttc"
    size = round(np.exp(rng.uniform(np.log(12 if is_chinese else 10), np.log(56))))
    name = str(rng.choice(CHINESE if is_chinese else NAMES))
    colour = str(rng.choice(list(COLOURS)))
    row, column = places[rng.integers(len(places))]
    width = ImageFont.truetype(font, size).getlength(name)
    left = max(min(column - width // 2, pixels.shape[1] - width), 0)
    place = (int(left), int(min(row, len(pixels) - 1.3 * size)))
    outline = int(colour != "black" and rng.random() < 0.2)
    burned, glyphs = made.burn(pixels, name, place, size, COLOURS[colour], font, outline, rng.random() < 0.7)
    contrast = np.median(np.abs(pixels[glyphs] - np.array(COLOURS[colour])).max(axis=-1))
    if contrast < FAINT and not outline:
        return (
            burned,
            glyphs,
            ["faint: within 30 to 60 levels of the picture"] if contrast >= FAINT / 2 else [],
        )
    sizes = "10 to 13" if size < 14 else "14 to 27" if size < 28 else "28 to 56"
    return burned, glyphs, ["all", colour, f"size {sizes}", *(["Chinese, Japanese, Korean"] * is_chinese)]


def measure_names(options: argparse.Namespace) -> None:
    print("Names over the scan: wholly blanked / with over a fifth of the ink left / all")
    rng = np.random.default_rng(options.seed)
    fonts = sorted(options.fonts.rglob("*.tt[fc]"))
    fonts = [font for font in fonts if "Math" not in font.name]
    screens = backgrounds(options.samples)
    counts = collections.defaultdict(lambda: np.zeros(3, int))
    refused = 0
    for trial in range(options.pictures):
        pixels, kept, regions = screens[trial % len(screens)]
        places = np.argwhere(kept)
        taken = np.zeros_like(kept)
        names = []
        while len(names) < NAMES_IN_A_PICTURE:
            burned, glyphs, groups = burn_name(rng, pixels, places, fonts)
            if groups and not (taken & glyphs).any():
                pixels = burned
                taken |= dilated(glyphs, 8)
                names.append((glyphs, groups))
        quality = int(rng.choice([0, 0, 90, 75, 50, 30]))
        pixels = made.compressed(pixels, quality) if quality else pixels
        try:
            blanking = find_blanking(made.clip_of(pixels, regions=regions))
        except InputError:
            refused += 1
            continue
        for number, (glyphs, groups) in enumerate(names):
            left = np.mean(~blanking.mask[glyphs])
            storage = f"JPEG {'75 or 90' if quality > 50 else '30 or 50'}" if quality else "lossless"
            for group in groups + [storage] * ("all" in groups):
                counts[group] += (left == 0, left > 0.2, 1)
            if left and options.keep:
                rows, columns = (slice(max(at.min() - 20, 0), at.max() + 20) for at in np.nonzero(glyphs))
                both = np.vstack([pixels[rows, columns], blanking.apply(pixels)[rows, columns]])
                Image.fromarray(both).save(options.keep / f"left-{left:.2f}-{trial}-{number}.png")
    for group, (whole, missed, total) in sorted(counts.items()):
        report(group, f"{whole} / {missed} / {total}")
    report("pictures refused", f"{refused} of {options.pictures}")


def lost(mask: np.ndarray, wanted: np.ndarray) -> str:
    return f"{np.mean(mask[wanted]):.2%}" if wanted.any() else "none there"


def measure_kept(options: argparse.Namespace) -> None:
    print("Lost from pictures without text, of the pixels that are not black")
    shares = []
    for path in sorted([*options.samples.glob("tissue/*.npz"), *options.samples.glob("phantoms/*.npz")]):
        with np.load(path) as file:
            for name in ["noisy"] if "noisy" in file else file:
                for frame in file[name].reshape(-1, *file[name].shape[-2:]):
                    try:
                        shares.append(np.mean(find_blanking(made.clip_of(frame)).mask[frame > 0]))
                    except InputError:
                        shares.append(1)
                    if shares[-1]:
                        report(f"{path.stem} {name}", f"{shares[-1]:.2%}")
    report("simulated tissue and phantoms: nothing lost", f"{shares.count(0)} of {len(shares)}")
    for make in SCREENS:
        pixels, kept, regions = make(options.seed)
        for stated in {regions, ()}:
            mask = find_blanking(made.clip_of(pixels, regions=stated)).mask
            report(
                make.__name__ + (", with regions" if stated else ""), lost(mask, kept & pixels.any(axis=-1))
            )
    print(
        "Lost from the samples, text included: of the filter's scan region; of colour in it; CPU time a frame"
    )
    for clip in clips(options.samples):
        started = time.process_time()
        if not (blanking := blanking_unless_refused(clip)):
            continue
        mask = blanking.mask
        seconds = (time.process_time() - started) / len(clip)
        frame = made.as_rgb(clip[len(clip) // 2])
        scan = (analyse_clip(clip, None, "auto").region.margin < 255) & (frame.max(axis=-1) > 8)
        colour = scan & eroded(np.ptp(frame, axis=-1) > 60, 1)
        report(
            f"{clip.name}, {clip.shape[1]} × {clip.shape[0]}",
            f"{lost(mask, scan)}; {lost(mask, colour)}; {seconds:.2f} s",
        )


def measure_refused(options: argparse.Namespace) -> None:
    from skimage import data

    print("Pictures that are no scan")
    pictures = {name: getattr(data, name)() for name in PHOTOGRAPHS.split()}
    for name in [name for name, pixels in pictures.items() if pixels.ndim == 3]:
        pictures[f"{name}, grey"] = np.array(Image.fromarray(pictures[name]).convert("L"))
    for name, colours in {"report": (), "entry screen": ((20, 30, 60), made.WHITE)}.items():
        pictures[name] = made.page(*colours)
        pictures[f"{name}, JPEG"] = made.compressed(pictures[name], 40)
    passed = []
    for name, pixels in pictures.items():
        try:
            find_blanking(made.clip_of(pixels))
        except InputError:
            continue
        passed.append(name)
    report("refused", f"{len(pictures) - len(passed)} of {len(pictures)}; not {'; '.join(passed) or 'none'}")


def measure_ocr(options: argparse.Namespace) -> None:
    print("Lines that OCR reads in each sample's brightest values over time: before; after")
    for clip in clips(options.samples):
        if not (blanking := blanking_unless_refused(clip)):
            continue
        brightest = np.maximum.reduce(list(clip))
        after = ocr.read_words(blanking.apply(brightest))
        report(clip.name, f"{len(ocr.read_words(brightest))}; {len(after)} {' | '.join(after)}")


def main() -> None:
    parts = {"names": measure_names, "kept": measure_kept, "refused": measure_refused, "ocr": measure_ocr}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=31415)
    parser.add_argument("--pictures", type=int, default=270)
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts/truetype"))
    parser.add_argument(
        "--keep", type=Path, help="a folder for pictures of the names that were not wholly blanked"
    )
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
