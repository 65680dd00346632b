"""A small run of every command into every format."""

import sys

import numpy as np

from support import spectrum_files

# Linux also allows bytes that are no text, as from an archive that was made on an old system.
ODD_NAMES = [
    "-скан 超音波 [1] 50%d #2 é@1,2 ’&=" + ": *?" * (sys.platform != "win32"),
    *["caf\udce9"] * (sys.platform == "linux"),
]
# The output, and the arguments before it. An input starts with {}, where a prefix goes.
RUNS = [
    *(
        (f"clip.{suffix}", "despeckle {}frames.npy --preset classic")
        for suffix in ("dcm", "mp4", "tif", "png", "npy")
    ),
    ("still.tif", "despeckle {}frame.npy --preset classic"),
    *(
        (f"volume.{suffix}", "smooth {}frames.npy --time 0.1")
        for suffix in ("nii", "nii.gz", "nrrd", "mrc", "tif", "npy")
    ),
    ("peaks.csv", "unfold {}counts.csv --fwhm 12 --iterations 5"),
    *((f"signal.{suffix}", "reconstruct {}problem.npz") for suffix in ("csv", "npy", "npz", "mat")),
    *((f"filled.{suffix}", "reconstruct {}frame.npy --job image") for suffix in ("png", "tif")),
]
LIBRARIES = {
    "clip.mp4": "av",
    "volume.nii": "nibabel",
    "volume.nii.gz": "nibabel",
    "volume.nrrd": "nrrd",
    "volume.mrc": "mrcfile",
}


def save_inputs(folder, prefix=""):
    random = np.random.default_rng(0)
    frames, dictionary = random.integers(0, 255, (6, 40, 44), np.uint8), random.normal(size=(20, 40))
    np.save(folder / f"{prefix}frames.npy", frames)
    np.save(folder / f"{prefix}frame.npy", frames[0])
    np.savetxt(folder / f"{prefix}counts.csv", spectrum_files.peaked({100: 9000}, channels=256), "%d")
    np.savez(folder / f"{prefix}problem.npz", dictionary=dictionary, measurements=dictionary[:, 3] * 2)


def arguments(line, output, prefix=""):
    """A name that starts with a dash is given as people are told to give it."""
    return [*(word.replace("{}", f"./{prefix}") for word in line.split()), "--backend", "cpu", "-o", output]
