"""Enhanced US Volume, and Philips' Cartesian export."""

import itertools

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from echolume import InputError, despeckle_file, read_clip, read_volume
from echolume.formats.tab_choice import tabs_for
from support.dicom import dataset, save

TYPES = ("FLOW_VELOCITY", "TISSUE_INTENSITY")
# By data type, time point and slice.
DATA = np.random.default_rng(0).integers(256, size=(2, 3, 5, 12, 16), dtype=np.uint8)


def item(**elements):
    one = Dataset()
    one.update(elements)
    return [one]


def enhanced(path, types=(0, 1), times=range(3), slices=range(5), spacing=lambda k: [0.4, 0.3], lag=0.0):
    """The frames are stored in no order. Each slice is `lag` seconds later than the one before."""
    frames = np.random.default_rng(1).permutation(list(itertools.product(types, times, slices)))
    groups = [
        item(
            PixelMeasuresSequence=item(PixelSpacing=spacing(k)),
            PlanePositionVolumeSequence=item(ImagePositionVolume=[5.0, 6.0, 0.7 * k]),
            TemporalPositionSequence=item(TemporalPositionTimeOffset=0.05 * time + lag * k),
            ImageDataTypeSequence=item(DataType=TYPES[kind]),
        )[0]
        for kind, time, k in frames.tolist()
    ]
    upright = item(ImageOrientationVolume=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0])
    data = dataset(
        DATA[tuple(frames.T)],
        SOPClassUID=uid.EnhancedUSVolumeStorage,
        SharedFunctionalGroupsSequence=item(PlaneOrientationVolumeSequence=upright),
        PerFrameFunctionalGroupsSequence=groups,
    )
    return save(data, path / "enhanced.dcm")


@pytest.mark.parametrize("lag", [0.0, 0.001])
def test_each_data_type_and_time_is_a_volume_and_tissue_comes_first(tmp_path, lag):
    path = enhanced(tmp_path, lag=lag)
    for index, (kind, time) in enumerate(itertools.product((1, 0), range(3))):
        volume = read_volume(path, index)
        np.testing.assert_array_equal(volume.data, DATA[kind, time])
        assert volume.spacing == pytest.approx((0.7, 0.4, 0.3)) and volume.header.calibrated
        assert (
            len(volume.choices) == 6 and ("flow velocity", "tissue intensity")[kind] in volume.choices[index]
        )
        assert bool(volume.notices) == (kind == 0)
    assert tabs_for(path)[0] == "volume"


def test_slices_of_different_scale_are_not_one_volume(tmp_path):
    path = enhanced(tmp_path, [1], [0], spacing=lambda k: [0.4, 0.3] if k < 3 else [0.8, 0.6])
    first, second = read_volume(path), read_volume(path, 1)
    assert (len(first.data), len(second.data)) == (3, 2) and "pixel size" in first.notices[0]
    assert second.spacing == pytest.approx((0.7, 0.8, 0.6))
    clip = read_clip(path)
    assert clip.spacing is None and "differ in scale" in " ".join(clip.notices)


def test_one_plane_over_time_is_a_clip_of_tissue(tmp_path):
    path = enhanced(tmp_path, slices=[2])
    clip = read_clip(path)
    np.testing.assert_array_equal(list(clip), DATA[1, :, 2])
    assert clip.times == pytest.approx([0, 0.05, 0.1]) and clip.spacing == (0.4, 0.3)
    assert "Left out: flow velocity" in clip.notices[0]
    np.testing.assert_array_equal(read_volume(path).data, DATA[1, :, 2])

    despeckle_file(path, tmp_path / "out.dcm", frame=2, preset="classic")
    number = pydicom.dcmread(tmp_path / "out.dcm").SourceImageSequence[0].ReferencedFrameNumber
    np.testing.assert_array_equal(pydicom.dcmread(path).pixel_array[number - 1], DATA[1, 2, 2])
    assert read_clip(tmp_path / "out.dcm").spacing == pytest.approx((0.4, 0.3))


def test_slices_that_are_opened_as_a_clip_get_a_notice(tmp_path):
    clip = read_clip(enhanced(tmp_path, [1]))
    assert clip.times is None and "slices of 3 volumes" in clip.notices[0]


def cartesian(path, volumes=DATA[0], syntax=uid.ExplicitVRLittleEndian, block=0x10, slices=5):
    data = dataset(
        volumes.reshape(-1, 12, 16),
        syntax=syntax,
        SOPClassUID="1.2.840.113543.6.6.1.3.10002",
        NumberOfFrames=len(volumes),
        FrameTime=50,
        PhysicalUnitsXDirection=3,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=0.08,
        PhysicalDeltaY=0.07,
    )
    if block:
        data.add_new((0x3001, block), "LO", "Philips3D")
        data.add_new((0x3001, block << 8 | 1), "UL", slices)
        data.add_new((0x3001, block << 8 | 3), "FD", 0.06)
    return save(data, path / "cartesian.dcm")


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("block", [0x10, 0x11])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_cartesian_export_has_a_volume_in_each_frame(tmp_path, syntax, block, count):
    path = cartesian(tmp_path, DATA[0, :count], syntax, block)
    for index, source in itertools.product(range(count), (path, tmp_path)):
        volume = read_volume(source, index)
        np.testing.assert_array_equal(volume.data, DATA[0, index])
        assert volume.spacing == pytest.approx((0.6, 0.7, 0.8)) and not volume.notices
    assert tabs_for(path)[0] == "volume"


def test_a_cartesian_export_without_its_private_elements(tmp_path):
    volume = read_volume(cartesian(tmp_path, block=None), 2)
    np.testing.assert_array_equal(volume.data, DATA[0, 2])
    assert volume.spacing == pytest.approx((0.8, 0.7, 0.8)) and "0.8 mm" in " ".join(volume.notices)


def test_a_cartesian_export_as_a_clip_has_no_timing(tmp_path):
    clip = read_clip(cartesian(tmp_path))
    assert (len(clip), clip.times) == (15, None) and "slices of 3 volumes" in clip.notices[0]
    assert clip.spacing == pytest.approx((0.7, 0.8))


@pytest.mark.parametrize(("slices", "cause"), [(6, "cut short"), (2**32 - 1, "past the limit")])
def test_a_cartesian_export_that_overstates_its_slices(tmp_path, slices, cause):
    with pytest.raises(InputError, match=cause):
        read_volume(cartesian(tmp_path, slices=slices))
