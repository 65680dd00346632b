"""One clip into one output."""

import threading

import numpy as np
import pytest
import tifffile
from PIL import Image

from echolume import Clip, InputError, SpeckleSettings, despeckle_file, read_clip, recorded_settings
from echolume.batch.export import JobControl, export
from echolume.batch.recipe import Recipe
from echolume.errors import Cancelled
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.reading import reopen
from echolume.formats.clips.writing import read_record, write_frames
from echolume.speckle.masks import scan_region
from support import dicom
from support.frames import stack
from support.outputs import filtered, frames_of, in_memory, tree

CLASSIC = Recipe(SpeckleSettings.from_preset("classic"))


@pytest.fixture
def cine(tmp_path):
    np.save(tmp_path / "cine.npy", stack(7, (45, 61)))
    return tmp_path / "cine.npy"


@pytest.mark.parametrize(
    ("shape", "dtype"), [((23, 33), np.uint8), ((23, 33, 3), np.uint8), ((23, 33), np.uint16)]
)
def test_lossless_formats_hold_the_filtered_pixels(tmp_path, backend, shape, dtype):
    np.save(source := tmp_path / "in.npy", stack(3, shape, dtype))
    for suffix, read in ((".npy", np.load), (".tif", tifffile.imread), (".png", Image.open)):
        paths = despeckle_file(source, tmp_path / f"out{suffix}", backend=backend).paths
        result = np.squeeze([np.asarray(read(path)) for path in paths])
        np.testing.assert_array_equal(result, filtered(source, backend=backend), strict=True)


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.float32, np.float64])
def test_tiff_holds_every_type_with_its_scale_and_rate(tmp_path, dtype):
    clip = in_memory(stack(3, dtype=dtype), spacing=(0.3, 0.2), times=[0, 0.05, 0.1])
    for name in ("out.tif", "out.npy"):
        despeckle_file(clip, tmp_path / name, preset="classic")
    with read_clip(tmp_path / "out.tif") as back:
        np.testing.assert_array_equal(list(back), np.load(tmp_path / "out.npy", mmap_mode="r"))
        assert (back.dtype, back.spacing) == (dtype, pytest.approx((0.3, 0.2)))
        assert back.times == pytest.approx(clip.times)


@pytest.mark.parametrize("suffix", [".dcm", ".mp4", ".tif", ".png", ".npy"])
def test_every_format_records_its_settings(tmp_path, cine, suffix):
    if suffix == ".mp4":
        pytest.importorskip("av")
    settings = SpeckleSettings.from_preset(threshold=1 / 3, value_range=(3, 250), mask=np.load(cine)[0] > 9)
    first, *_ = despeckle_file(cine, tmp_path / f"out{suffix}", preset=settings).paths
    assert recorded_settings(first) == settings
    large = Record("Echolume", settings={"mask": "é\\\n" * 300_000})  # As with a drawn mask.
    with read_clip(cine) as clip:
        write_frames([clip[0]], first, Excerpt(clip, range(1), (0, 0, 60, 44), (0, 255)), large)
    assert read_record(first) == large and len(frames_of(first)) == 1


@pytest.mark.parametrize("preset", ["classic", "balanced", "natural"])
@pytest.mark.parametrize("frame", [0, 2, 5, -1])
def test_one_frame_has_the_pixels_that_it_has_in_the_whole(tmp_path, backend, preset, frame):
    np.save(still := tmp_path / "in.npy", stack(1, (90, 120)) // 2 + stack(7, (90, 120)) // 16)
    settings = SpeckleSettings.from_preset(preset, persistence=1)
    whole, alone = (filtered(still, one, backend)[frame] for one in (settings, preset))
    assert (whole != alone).any() == (frame != 0)
    despeckle_file(still, tmp_path / "out.npy", preset=settings, frame=frame, backend=backend)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), whole)


def test_a_crop_is_the_box_around_the_scan_region_of_the_whole_result(tmp_path):
    frames = np.zeros((2, 120, 160), np.uint8)
    frames[:, 20:100, 30:140] = stack(2, (80, 110))
    data = dicom.dataset(frames, SequenceOfUltrasoundRegions=[dicom.region((30, 20, 139, 99))])
    with read_clip(source := dicom.save(data, tmp_path / "in.dcm")) as clip:
        rows, columns = np.nonzero(scan_region(clip, SpeckleSettings.from_preset()))
    despeckle_file(source, tmp_path / "out.tif", crop=True)
    expected = filtered(source)[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert expected.shape[1:] == pytest.approx((80, 110), abs=4)
    np.testing.assert_array_equal(frames_of(tmp_path / "out.tif"), expected)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("cine.npy", {}, "never written over"),
        ("link.npy", {}, "never written over"),
        ("out.jpg", {}, "must end in"),
        ("out.dcm", {}, "DICOM cannot hold 34 × 24 grey float32"),
        ("out.tif", {"frame": 2}, "frame must be from 0 to 1"),
        ("out.tif", {"frame": 0.5}, "frame must be"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, name, options, cause):
    np.save(source := tmp_path / "cine.npy", stack(2, dtype=np.float32))
    (tmp_path / "link.npy").hardlink_to(source)
    with pytest.raises(InputError, match=cause):
        despeckle_file(source, tmp_path / name, **options)
    assert tree(tmp_path) == ["cine.npy", "link.npy"]
    np.testing.assert_array_equal(np.load(source), stack(2, dtype=np.float32))


def test_decoding_runs_ahead_of_writing_but_never_far(tmp_path):
    frames, decoded, leads = stack(1), [], []
    ahead = threading.Event()

    def decode(index):
        if threading.current_thread().name.startswith("echolume-decode"):
            decoded.append(index)
            if index == 6:
                ahead.set()
        return frames[0]

    def writing(done, total):
        assert ahead.wait(60), "decoding waits for writing"
        leads.append(decoded[-1] - done)

    despeckle_file(Clip("long", 200, decode), tmp_path / "out.npy", preset="classic", progress=writing)
    assert decoded == list(range(200))
    assert 5 <= max(leads) <= 10


@pytest.mark.parametrize("suffix", [".dcm", ".mp4", ".tif", ".png", ".npy"])
def test_cancelling_leaves_nothing(tmp_path, cine, suffix):
    if suffix == ".mp4":
        pytest.importorskip("av")
    cancel = threading.Event()
    with read_clip(cine) as clip, pytest.raises(Cancelled):
        export(
            clip,
            tmp_path / f"out{suffix}",
            CLASSIC,
            JobControl(lambda done, _: done == 3 and cancel.set(), cancel),
        )
    assert list(tmp_path.iterdir()) == [cine]


def test_a_reopened_clip_outlives_the_first(cine):
    for clip in (read_clip(cine), in_memory(np.load(cine))):
        with reopen(clip) as twin:
            clip.close()
            np.testing.assert_array_equal(list(twin), np.load(cine))
    with read_clip(cine) as clip, pytest.raises(InputError, match="has changed"):
        np.save(cine, stack(2))
        reopen(clip)
