"""Cines in NIfTI, as nibabel and ITK write them."""

import numpy as np
import pytest

from echolume import InputError, despeckle_files, read_clip
from echolume.formats.tab_choice import tabs_for
from support.frames import stack
from support.volume_files import oblique

nibabel = pytest.importorskip("nibabel")
FRAMES = stack(5)


def timed(path, interval, unit, data=FRAMES[:, None], length="mm"):
    image = nibabel.Nifti1Image(data.T, np.diag([0.2, 0.3, 0.3, 1]))
    image.header.set_xyzt_units(length, unit)
    image.header["pixdim"][4] = interval
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("Nifti1Image", "a.nii"),
        ("Nifti2Image", "a.nii.gz"),
        ("Nifti1Pair", "a.hdr"),
        ("Nifti1Pair", "a.img.gz"),
        ("AnalyzeImage", "a.img"),
    ],
)
def test_frames_along_the_third_axis(tmp_path, kind, name):
    nibabel.save(getattr(nibabel, kind)(FRAMES.T, oblique()), tmp_path / name)
    clip = read_clip(tmp_path / name)
    np.testing.assert_array_equal(list(clip), FRAMES, strict=True)
    assert clip.spacing == pytest.approx((0.8, 0.5)) and clip.times is None and not clip.notices
    assert set(clip.files) == set(tmp_path.iterdir())


@pytest.mark.parametrize(("origin", "tabs"), [(0, ("volume", "ultrasound")), (-90, ("volume",))])
def test_a_stack_goes_to_the_ultrasound_tab_unless_it_lies_in_a_scanner(tmp_path, origin, tabs):
    affine = np.diag([0.3, 0.3, 1, 1])
    affine[0, 3] = origin
    nibabel.save(nibabel.Nifti1Image(FRAMES.T, affine), tmp_path / "a.nii")
    assert tabs_for(tmp_path / "a.nii") == tabs


@pytest.mark.parametrize(
    ("interval", "unit", "seconds", "notices"),
    [
        (0.04, "sec", 0.04, 0),
        (40, "msec", 0.04, 0),
        (40_000, "usec", 0.04, 0),
        (0.04, "unknown", 0.04, 1),
        (40, "unknown", None, 1),
        (1, "unknown", None, 0),
        (0.04, "hz", None, 0),
    ],
)
def test_frames_along_the_axis_of_time(tmp_path, interval, unit, seconds, notices):
    clip = read_clip(path := timed(tmp_path / "a.nii.gz", interval, unit))
    np.testing.assert_array_equal(list(clip), FRAMES)
    assert clip.times is None if seconds is None else clip.times == pytest.approx(np.arange(5) * seconds)
    assert (clip.spacing, len(clip.notices), tabs_for(path)[0]) == ((0.3, 0.2), notices, "ultrasound")


def test_another_plane_and_another_unit_of_length(tmp_path):
    clip = read_clip(timed(tmp_path / "a.nii", 0.04, "sec", FRAMES[:, :, None], "micron"))
    np.testing.assert_array_equal(list(clip), FRAMES)
    assert clip.spacing == pytest.approx((3e-4, 2e-4))


def test_a_rescale_is_applied_and_a_spacing_of_1_is_none(tmp_path):
    image = nibabel.Nifti1Image(FRAMES.T, np.eye(4))
    image.header.set_slope_inter(0.5, -60)
    nibabel.save(image, tmp_path / "a.nii")
    clip = read_clip(tmp_path / "a.nii")
    np.testing.assert_array_equal(list(clip), nibabel.load(tmp_path / "a.nii").get_fdata().T)
    assert clip.spacing is None and clip[0].min() < 0


def test_colour_as_triples_or_as_itks_vectors(tmp_path):
    sitk, frames = pytest.importorskip("SimpleITK"), stack(5, (24, 34, 3))
    packed = frames.view([(name, "u1") for name in "RGB"])[..., 0]
    nibabel.save(nibabel.Nifti1Image(packed.T, np.eye(4)), tmp_path / "a.nii")
    sitk.WriteImage(sitk.GetImageFromArray(frames, isVector=True), tmp_path / "b.nii.gz")
    for name in ("a.nii", "b.nii.gz"):
        np.testing.assert_array_equal(list(read_clip(tmp_path / name)), frames)


def test_volumes_in_time_and_cut_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="open it as a volume"):
        read_clip(timed(tmp_path / "a.nii", 1, "sec", stack(6).reshape(2, 3, 24, 34)))
    for name in ("b.nii", "b.nii.gz"):
        path = timed(tmp_path / name, 1, "sec")
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(InputError, match="cut short"):
            read_clip(path)


def test_a_batch_finds_it_and_keeps_its_scale_and_timing(tmp_path):
    (tmp_path / "in").mkdir()
    timed(tmp_path / "in/cine.nii.gz", 40, "msec")
    (outcome,) = despeckle_files(tmp_path / "in", tmp_path / "out", preset="classic", backend="cpu")
    with read_clip(outcome.paths[0]) as clip:
        assert clip.spacing == pytest.approx((0.3, 0.2)) and clip.times[-1] == pytest.approx(0.16)
