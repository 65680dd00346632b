import ast
import csv
import os
from pathlib import Path

import numpy as np
import pydicom
import pytest

from echolume import RawLayout, read_volume
from echolume.formats.tab_choice import tabs_for
from support.volume_files import FLIP, assert_reads, assert_refused, itk_affine

SAMPLES = Path(os.environ.get("ECHOLUME_SAMPLES", "no-samples"))
FOLDER = SAMPLES / "volumes"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the samples: set ECHOLUME_SAMPLES")


def manifest():
    if not FOLDER.is_dir():
        return []
    with (FOLDER / "MANIFEST.tsv").open() as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row["mean"]]


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_values_are_the_manifests(row):
    path, shape = FOLDER / row["file"], ast.literal_eval(row["shape(fastest axis first)"])
    first = read_volume(path)
    assert first.data.shape == shape[2::-1]
    assert len(first.choices) == sum(shape[3:])
    data = np.array([read_volume(path, index).data for index in range(len(first.choices) or 1)], float)
    found = [np.nanmin(data), np.nanmax(data), np.nanmean(data), np.isnan(data).sum()]
    np.testing.assert_allclose(found, [float(row[name]) for name in ("min", "max", "mean", "nan")], rtol=2e-7)
    if row["spacing"].startswith("[") and "steps" not in row["spacing"]:
        np.testing.assert_allclose(first.spacing, ast.literal_eval(row["spacing"])[2::-1], atol=1e-3)
    if "affine" in row["origin/orientation"]:
        stated = ast.literal_eval(row["origin/orientation"].partition("affine ")[2])
        np.testing.assert_allclose(first.affine[:3], stated, atol=1e-4)
    assert not first.notices
    assert tabs_for(path)[0] == "volume"
    assert_reads(path, first.data)


def test_every_slice_of_the_tilted_series_lies_where_its_file_says():
    volume = read_volume(FOLDER / "ct_tilt_phantom")
    slices = sorted(map(pydicom.dcmread, volume.header.files), key=lambda one: one.ImagePositionPatient[2])
    assert (len(slices), volume.data.dtype, volume.header.modality) == (14, np.int16, "CT")
    for k, one in enumerate(slices):
        row, column = np.reshape(one.ImageOrientationPatient, (2, 3)) * one.PixelSpacing[0]
        corner = np.array(one.ImagePositionPatient) + 511 * row + 300 * column
        np.testing.assert_allclose((FLIP @ volume.affine @ (511, 300, k, 1))[:3], corner, atol=1e-3)
        np.testing.assert_array_equal(volume.data[k], one.pixel_array.astype(int) - 1024)


def test_the_monoclinic_map_keeps_its_axes_and_its_cell():
    volume = read_volume(FOLDER / "EMD-3001.map")
    c, a, b = volume.affine[:3, :3].T * 1e7
    np.testing.assert_allclose([a, b], [[0.4482, 0, 0], [0, 0.3925, 0]], atol=1e-4)
    beta = np.radians(94.326)
    np.testing.assert_allclose(c, 0.4587 * np.array([np.cos(beta), 0, np.sin(beta)]), atol=1e-4)
    np.testing.assert_allclose(volume.affine[:3, 3] * 1e7, -21 * a - 12 * b, atol=1e-9)


@pytest.mark.parametrize(
    "name", ["ultrasound/spine_volume.mha", "volumes/HeadMRVolume.mhd", "volumes/tooth.nhdr"]
)
def test_itk_agrees(name):
    sitk = pytest.importorskip("SimpleITK")
    image = sitk.ReadImage(SAMPLES / name)
    assert not assert_reads(SAMPLES / name, sitk.GetArrayFromImage(image), itk_affine(image)).notices


def test_the_tooth_as_raw():
    layout = RawLayout((161, 94, 103), ">u2")
    assert assert_refused(FOLDER / "tooth.raw", "open tooth.nhdr").guess == layout
    assert_reads(FOLDER / "tooth.raw", read_volume(FOLDER / "tooth.nhdr").data, raw=layout)


def test_each_sample_goes_to_its_tab():
    for folder, tab in (("ultrasound", "ultrasound"), ("volumes", "volume"), ("spectra", "spectrum")):
        for path in set((SAMPLES / folder).iterdir()) - {SAMPLES / folder / "MANIFEST.tsv"}:
            assert tabs_for(path)[0] == ("volume" if path.name == "spine_volume.mha" else tab), path.name
