""".npz archives."""

import io
import zipfile

import numpy as np
import pytest

from echolume import InputError, read_clip
from support.frames import speckled, stack


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arrays.npz"


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("shape", "dtype"), [((24, 34), "u1"), ((24, 34, 3), "u1"), ((24, 34), ">i2")])
def test_the_only_picture_opens_and_seeks(path, save, order, shape, dtype):
    frames = np.asarray(stack(6, shape, dtype), order=order)
    save(path, cine=frames, times=np.arange(6), points=np.ones((8, 2)), notes=np.array([{}, None]))
    with read_clip(path) as clip:
        assert len(clip) == 6 and not hasattr(clip, "truth")
        for index in (5, 0, 3, 3, 4):
            np.testing.assert_array_equal(clip[index], frames[index])


def test_a_phantom_is_read_with_its_truth(path):
    noisy, truth = speckled((24, 34)), speckled((24, 34), np.float32, seed=1)
    np.savez_compressed(path, truth=truth, other=truth, noisy=noisy)
    with read_clip(path) as clip:
        np.testing.assert_array_equal(clip[0], noisy)
    np.testing.assert_array_equal(clip.truth, truth)


def test_a_truth_of_another_size_is_not_taken(path):
    np.savez(path, noisy=speckled((24, 34)), truth=speckled((24, 35)))
    with read_clip(path) as clip:
        assert not hasattr(clip, "truth")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": np.ones((9, 9)), "b": np.ones((9, 9))}, "2 pictures"),
        ({"noisy": np.full((9, 9), None)}, "none of its arrays"),
        ({"line": np.ones(9)}, "none of its arrays"),
        ({"noisy": np.full((9, 9), np.nan)}, "NaN"),
    ],
)
def test_unusable_arrays_are_explained(path, arrays, cause):
    np.savez(path, **arrays)
    with pytest.raises(InputError, match=cause):
        read_clip(path)


@pytest.mark.parametrize(
    ("shape", "cause"), [((90_000, 90_000), "past the limit"), ((500, 8000, 8000), "cut short")]
)
def test_sizes_are_checked_in_the_header(path, shape, cause):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("noisy.npy", header.getvalue())
    with pytest.raises(InputError, match=cause):
        read_clip(path)


def test_other_and_cut_archives_are_explained(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("study/IM0001", "")
    with pytest.raises(InputError, match="unpack it first"):
        read_clip(path)
    np.savez(path, noisy=speckled((24, 34)))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cut short"):
        read_clip(path)
