"""Outputs are compressed without loss, as other libraries decode them, and batches are summed up."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image, ImageSequence
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import pixel_array

from echolume import SpeckleSettings, despeckle_files, read_clip
from echolume.batch.export import JobControl, export
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Outcome
from echolume.batch.summary import NOT_GUARANTEED, summarise
from support import dicom
from support.outputs import frames_of, in_memory
from support.patients import scan


def noise(shape, dtype):
    random = np.random.default_rng(0)
    return np.frombuffer(random.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape).copy()


def save(frames, path, compress=True, **details):
    recipe = Recipe(SpeckleSettings.from_preset(), filtered=False, compress=compress)
    export(in_memory(frames, **details), path, recipe, JobControl())
    return path


@pytest.mark.parametrize("decoder", ["pyjpegls", "gdcm"])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((9, 61, 75), "u1"),
        ((3, 61, 75, 3), "u1"),
        ((3, 61, 75), "u2"),
        ((1, 61, 75), "i2"),
        ((2, 3, 5), "u1"),
    ],
)
def test_dicom_holds_even_noise_bit_for_bit(tmp_path, shape, dtype, decoder):
    pytest.importorskip({"pyjpegls": "jpeg_ls", "gdcm": "gdcm"}[decoder])
    frames = noise(shape, dtype)
    path = save(frames, tmp_path / "a.dcm")
    header = pydicom.dcmread(path)
    assert header.file_meta.TransferSyntaxUID == uid.JPEGLSLossless
    assert not any(
        b"SPIFF" in frame for frame in generate_frames(header.PixelData, number_of_frames=shape[0])
    )
    np.testing.assert_array_equal(pixel_array(header, decoding_plugin=decoder).reshape(shape), frames)
    np.testing.assert_array_equal(frames_of(path), frames)
    assert not dicom.errors_in(path)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 61, 75), "u1"), ((3, 61, 75, 3), "u1"), ((3, 61, 75), "u2"), ((3, 61, 75), "f4")],
)
def test_tiff_is_read_by_libtiff_and_keeps_its_scale(tmp_path, shape, dtype):
    frames = noise(shape, "u2" if dtype == "f4" else dtype).astype(dtype)
    path = save(frames, tmp_path / "a.tif", spacing=(0.2, 0.1), times=[0, 0.5, 1])
    with Image.open(path) as image:
        assert image.info["compression"] == "tiff_adobe_deflate"
        np.testing.assert_array_equal([np.array(page) for page in ImageSequence.Iterator(image)], frames)
    with read_clip(path) as clip:
        assert (*clip.spacing, clip.times[1]) == pytest.approx((0.2, 0.1, 0.5))


@pytest.mark.parametrize("suffix", [".dcm", ".tif"])
def test_a_scan_shrinks_unless_that_is_turned_off(tmp_path, suffix):
    frames = scan(4)
    small = save(frames, tmp_path / f"a{suffix}")
    plain = save(frames, tmp_path / f"b{suffix}", compress=False)
    assert small.stat().st_size < frames.nbytes / 2
    assert frames.tobytes() in plain.read_bytes()


def test_resuming_accepts_a_plain_file_for_a_compressed_one_but_not_the_reverse(tmp_path):
    np.save(tmp_path / "a.npy", scan(2))

    def run(compress):
        (outcome,) = despeckle_files(
            tmp_path / "a.npy", tmp_path / "out", preset="classic", resume=True, compress=compress
        )
        with tifffile.TiffFile(outcome.paths[0]) as tiff:
            return outcome.state, tiff.pages.first.compression != 1

    expected = [("written", True), ("skipped", True), ("written", False), ("skipped", False)]
    assert [run(compress) for compress in (True, True, False, True)] == expected


def test_an_outcome_has_the_sizes_of_its_files(tmp_path):
    np.save(tmp_path / "a.npy", scan(2))
    (outcome,) = despeckle_files(tmp_path / "a.npy", tmp_path / "out", preset="classic", format="png")
    assert outcome.bytes_read == (tmp_path / "a.npy").stat().st_size
    assert outcome.bytes_written == sum(path.stat().st_size for path in (tmp_path / "out").iterdir())


def test_the_summary_counts_and_groups_causes():
    outcomes = [
        Outcome(Path("a"), "written", bytes_read=1_500_000, bytes_written=400_000),
        Outcome(Path("b"), "written", bytes_read=2_000_000, bytes_written=599_900),
        Outcome(Path("c"), "skipped"),
        *(Outcome(Path(name), "failed", error=f"{name}: the file is empty") for name in "de"),
        Outcome(Path("f"), "failed", error="f, frame 2: it is damaged"),
    ]
    assert summarise(outcomes, 75.2, planned=8).lines == [
        "Stopped: 2 written, 1 skipped, 3 failed, 2 not done.",
        "Read 3.5 MB and wrote 1.0 MB in 1 min 15 s.",
        "2 failed: the file is empty.",
        "1 failed: frame 2: it is damaged.",
    ]
    assert summarise(outcomes[2:3], 0.31, deidentified=True).lines == [
        "Finished: 1 skipped.",
        "It took 0.3 s.",
        NOT_GUARANTEED,
    ]
