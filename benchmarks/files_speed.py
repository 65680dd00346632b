"""Reading and writing a CT-sized volume, beside the usual library for each format."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import SimpleITK
import tifffile
from common import median_ms, report
from pydicom import uid

from echolume import Volume, read_volume, write_volume

SHAPE = (100, 512, 512)


def noisy_ball() -> np.ndarray:
    k, j, i = np.ogrid[tuple(slice(-1, 1, 1j * size) for size in SHAPE)]
    noise = np.random.default_rng(0).integers(0, 32, SHAPE, np.uint16)
    return (k**2 + j**2 + i**2 < 0.8) * (noise + 1000)


def save_series(folder: Path, data: np.ndarray) -> None:
    folder.mkdir()
    for k, plane in enumerate(data):
        one = pydicom.Dataset()
        one.SOPClassUID, one.Modality, one.SeriesInstanceUID = uid.CTImageStorage, "CT", "1.2.3"
        one.ImagePositionPatient, one.ImageOrientationPatient = [0, 0, k], [1, 0, 0, 0, 1, 0]
        one.PixelSpacing, one.RescaleSlope, one.RescaleIntercept = [0.5, 0.5], 1, -1024
        one.set_pixel_data(plane, "MONOCHROME2", 12)
        one.save_as(folder / f"{k}.dcm", enforce_file_format=True)


def compare(what: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object]) -> None:
    report(what, f"{median_ms(ours, 0):.0f} ms; {peer} {median_ms(theirs, 0):.0f} ms")


def with_itk(path: Path) -> np.ndarray:
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(names))


def main() -> None:
    data = noisy_ball()
    volume = Volume.from_array(data, spacing=(1, 0.5, 0.5))
    peers = {
        ".nii": ("nibabel", lambda path: np.asarray(nibabel.load(path, mmap=False).dataobj)),
        ".nii.gz": ("nibabel", lambda path: np.asarray(nibabel.load(path).dataobj)),
        ".nrrd": ("SimpleITK", with_itk),
        ".tif": ("tifffile", tifffile.imread),
        ".dcm": ("SimpleITK", with_itk),
    }
    print("Volume files, 512 × 512 × 100 uint16")
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (peer, read) in peers.items():
            path = Path(folder, f"ball{suffix}")
            save_series(path, data) if suffix == ".dcm" else write_volume(path, volume)
            compare(
                f"read {suffix}", lambda path=path: read_volume(path), peer, lambda p=path, read=read: read(p)
            )
        path, image = Path(folder, "ball.nii.gz"), nibabel.Nifti1Image(data.T, volume.affine)
        compare(
            "write .nii.gz", lambda: write_volume(path, volume), "nibabel", lambda: nibabel.save(image, path)
        )


if __name__ == "__main__":
    main()
