import contextlib
import pickle
import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from echolume import Clip, InputError, RawLayout, Volume, read_volume, write_volume
from echolume.errors import Cancelled
from echolume.formats import memory
from echolume.formats.parsers import stored_array
from echolume.formats.tab_choice import tabs_for
from echolume.formats.volumes.raw import LayoutNeeded
from echolume.formats.volumes.reading import open_volume
from echolume.formats.volumes.stack import volume_from_clip
from support.volume_files import assert_reads, assert_refused, oblique, voxels

DATA = voxels()
every_format = pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mrc", "a.tif", "a.ome.tif", "a.npy"]
)


def saved(path, data=DATA):
    write_volume(path, Volume.from_array(data, affine=oblique()))
    return path


@given(
    shape=st.lists(st.integers(1, 6), min_size=3, max_size=5),
    order=st.sampled_from("CF"),
    dtype=st.sampled_from(["?", "i1", ">u2", "<f2", ">f8"]),
    part=st.integers(8, 600),
    seeking=st.integers(8, 600),
)
@example(shape=[2, 3, 1, 1, 2], order="F", dtype="i1", part=8, seeking=8)
def test_arrays_of_any_layout_in_parts_of_any_size(tmp_path_factory, shape, order, dtype, part, seeking):
    path, data = tmp_path_factory.mktemp("arrays") / "a.npy", voxels(shape, dtype)
    np.save(path, np.array(data, order=order))
    volumes = data.reshape(-1, *shape[-3:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored_array, "_PART_BYTES", part)
        patch.setattr(stored_array, "_WORTH_SEEKING", min(seeking, part))
        assert_reads(path, volumes[len(volumes) // 2], np.eye(4), len(volumes) // 2)


def test_arrays_that_are_no_volumes(tmp_path):
    arrays = {
        "flat picture": DATA[0],
        "not a volume": DATA[0, 0],
        "empty": DATA[:0],
        "not integers": DATA.astype(str),
    }
    for cause, array in (arrays | {"object": DATA.astype(object)}).items():
        np.save(tmp_path / "a.npy", array)
        assert_refused(tmp_path / "a.npy", f"{cause}|cut short")


@every_format
def test_a_block_takes_little_memory(tmp_path, name):
    data = np.broadcast_to(np.arange(160, dtype="f4")[:, None, None], (160, 300, 300))
    with open_volume(saved(tmp_path / name, data)) as source:
        tracemalloc.start()
        block = source.read(np.s_[100:, 10:40, -30:])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert source.read(np.s_[3:3, :, :]).shape == (0, 300, 300)
    np.testing.assert_array_equal(block, data[100:, 10:40, -30:])
    assert peak < data.size * 4 / 10


@every_format
def test_progress_ends_whole_and_can_cancel(tmp_path, name):
    path, calls, stop = saved(tmp_path / name, voxels((30, 200, 200))), [], Cancelled()
    read_volume(path, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and len(calls) > 1 and calls[-1] == (30, 30)

    def cancel(done, total):
        raise stop

    with pytest.raises(Cancelled) as caught:
        read_volume(path, progress=cancel)
    assert caught.value is stop


def test_what_does_not_fit_is_refused_with_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**7)
    with (tmp_path / "a.raw").open("wb") as file:
        file.truncate(2 * 300**3)
    layout = RawLayout((300, 300, 300), "u2")
    assert_refused(tmp_path / "a.raw", "300 × 300 × 300 uint16 needs 54.0 MB of memory", raw=layout)
    assert open_volume(tmp_path / "a.raw", raw=layout).read(np.s_[:9, :, :]).shape == (9, 300, 300)
    with pytest.raises(InputError, match=r"a stack of 5,000 frames needs 50\.0 MB"):
        volume_from_clip(Clip("long", 5000, lambda _: np.zeros((100, 100), "u1")))


@every_format
def test_cut_files_are_refused_and_damaged_ones_raise_nothing_else(tmp_path, name):
    path, random = saved(tmp_path / name), np.random.default_rng(0)
    content = path.read_bytes()
    for length in range(0, len(content) - 30, 23):
        path.write_bytes(content[:length])
        with contextlib.suppress(InputError):
            # A TIFF's last bytes are only its pages' directory.
            assert np.array_equal(read_volume(path).data, DATA) and "tif" in name, length
    for _ in range(150):
        damaged = np.frombuffer(content, "u1").copy()
        damaged[random.integers(min(len(content), 400), size=3)] = random.integers(256, size=3)
        path.write_bytes(damaged)
        assert set(tabs_for(path)) <= {"ultrasound", "volume", "spectrum"}
        with contextlib.suppress(InputError):
            volume = read_volume(path)
            assert volume.data.ndim == 3 and min(volume.spacing) > 0 and np.isfinite(volume.affine).all()


def test_missing_empty_and_foreign_files(tmp_path):
    assert_refused(tmp_path, "holds no DICOM series")
    (tmp_path / "empty.nii").touch()
    (tmp_path / "letter.nii").write_text("Dear colleague")
    for name, cause in (("gone.nii", "No such file"), ("empty.nii", "is empty"), ("letter.nii", "not NIfTI")):
        assert_refused(tmp_path / name, cause)
        assert tabs_for(tmp_path / name) == ()
    assert tabs_for(tmp_path) == tabs_for("a\0b") == tabs_for(None) == ()
    for arguments in ((None,), (tmp_path, "0"), (tmp_path, 1.5)):
        with pytest.raises(InputError, match=r"is needed|whole number"):
            read_volume(*arguments)


def test_raw_with_a_layout(tmp_path):
    path = tmp_path / "a.raw"
    path.write_bytes(b"\x08\x00\x00\x00!" + DATA.astype(">i2").tobytes())
    assert isinstance(assert_refused(path, "has no header"), LayoutNeeded) and tabs_for(path) == ("volume",)
    volume = assert_reads(path, DATA, np.diag([1, 2, 3, 1]), raw=RawLayout([5, 6, 7], ">i2", 5, (3, 2, 1)))
    assert volume.header.calibrated and not volume.notices
    assert "84 bytes" in assert_reads(path, DATA[:4], raw=RawLayout((4, 6, 7), ">i2", 5)).notices[0]
    assert_refused(path, "needs 840 bytes, and the file has 425", raw=RawLayout((5, 6, 7), "f4"))


@pytest.mark.parametrize(
    "arguments",
    [
        ((5, 6), "u1"),
        ((5, 0, 7), "u1"),
        ((5, 6, 7.5), "u1"),
        ((5, 6, 7), "word"),
        ((5, 6, 7), None),
        ((5, 6, 7), "u1", -1),
    ],
)
def test_bad_layouts(arguments):
    with pytest.raises(InputError):
        RawLayout(*arguments)


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("foot_30x20x10_uint8.raw", (10, 20, 30), "u1"),
        ("Scan2 30X20X10 int16.vol", (10, 20, 30), ">i2"),
        ("scan_30_20_10.bin", (10, 20, 30), ">f4"),
        ("30x20x10", (10, 20, 30), "<f8"),
        ("cube.raw", (21, 21, 21), "<u2"),
        ("slices.dat", (3, 512, 512), "u1"),
    ],
)
def test_the_layout_is_guessed(tmp_path, name, shape, dtype):
    np.indices(shape).sum(0).astype(dtype).tofile(tmp_path / name)
    error = pickle.loads(pickle.dumps(assert_refused(tmp_path / name, "has no header")))
    assert (error.guess, error.size) == (RawLayout(shape, dtype), (tmp_path / name).stat().st_size)


def test_a_clip_as_a_stack():
    frames, calls = voxels((4, 6, 7, 3), "u1"), []
    clip = Clip("cine", 4, frames.__getitem__, spacing=(0.3, 0.2))
    volume = volume_from_clip(clip, lambda *call: calls.append(call))
    np.testing.assert_allclose(volume.data, frames @ (0.299, 0.587, 0.114), atol=0.5001)
    assert (volume.spacing, volume.header.modality, calls[-1]) == ((0.2, 0.3, 0.2), "US", (4, 4))
    plain = volume_from_clip(Clip("grey", 5, DATA.__getitem__, aspect=1.5))
    np.testing.assert_array_equal(plain.data, DATA)
    assert plain.spacing == (1, 1.5, 1) and volume.header.calibrated and not plain.header.calibrated


def test_stacks_go_to_both_tabs(tmp_path):
    shapes = {
        (30, 40, 50): ("volume", "ultrasound"),
        (8, 300, 400): ("ultrasound", "volume"),
        (30, 40): ("ultrasound",),
    }
    for shape, expected in shapes.items():
        np.save(tmp_path / "a.npy", voxels(shape))
        tifffile.imwrite(tmp_path / "a.tif", voxels(shape))
        assert tabs_for(tmp_path / "a.npy") == tabs_for(tmp_path / "a.tif") == expected
    for name in ("b.npy", "b.tif"):
        assert tabs_for(saved(tmp_path / name, voxels((8, 300, 400))))[0] == "volume"
    np.save(tmp_path / "colour.npy", voxels((40, 50, 3), "u1"))
    tifffile.imwrite(tmp_path / "timed.tif", voxels((30, 40, 50)), imagej=True, metadata={"axes": "TYX"})
    assert tabs_for(tmp_path / "colour.npy")[0] == tabs_for(tmp_path / "timed.tif")[0] == "ultrasound"
    (tmp_path / "frames").mkdir()
    for n in range(3):
        Image.new("L", (8, 8)).save(tmp_path / "frames" / f"{n}.png")
    assert tabs_for(tmp_path / "frames") == ("ultrasound", "volume")


def test_volumes_from_arrays():
    volume = Volume.from_array(DATA, spacing=(3, 2, 1), name="mine")
    assert (repr(volume), volume.spacing) == ("<Volume 'mine' of 7 × 6 × 5 int16>", (3, 2, 1))
    for options in ({"spacing": (1, 0, 1)}, {"affine": np.zeros((4, 4))}, {"affine": np.eye(3)}):
        with pytest.raises(InputError):
            Volume.from_array(DATA, **options)
    with pytest.raises(InputError, match="shape"):
        volume.with_data(DATA[:2])
