"""MetaImage and NRRD, as PLUS and others write them."""

import gzip
import tracemalloc
import zlib

import numpy as np
import pytest

from echolume import InputError, read_clip, read_volume
from echolume.formats import streams
from echolume.formats.tab_choice import tabs_for
from support.frames import stack

TIMES = [100.5, 100.6, 100.8, 100.9, 101.25]


def metaimage(path, frames, compressed=False, ending="\n", **fields):
    data = zlib.compress(frames.tobytes(), 1) if compressed else frames.tobytes()
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryDataByteOrderMSB": frames.dtype.byteorder == ">",
        "CompressedData": compressed,
        "DimSize": "{2} {1} {0}".format(*frames.shape),
        "ElementNumberOfChannels": 3 if frames.ndim == 4 else 1,
        "ElementSpacing": "1 1 1",
        "ElementType": {"B": "MET_UCHAR", "H": "MET_USHORT", "f": "MET_FLOAT"}[frames.dtype.char],
        **{f"Seq_Frame{index:04}_Timestamp": time for index, time in enumerate(TIMES)},
        "ElementDataFile": "LOCAL",
    }
    header = {key: value for key, value in (header | fields).items() if key != "ElementDataFile"}
    header["ElementDataFile"] = fields.get("ElementDataFile", "LOCAL")
    path.write_bytes("".join(f"{key} = {value}{ending}" for key, value in header.items()).encode())
    with (path if header["ElementDataFile"] == "LOCAL" else path.with_name(header["ElementDataFile"])).open(
        "ab"
    ) as file:
        file.write(data)
    return path


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "frames", [stack(5), stack(5, dtype=">u2"), stack(5, dtype="f4"), stack(5, (24, 34, 3))]
)
def test_plus_metaimage(tmp_path, frames, compressed):
    clip = read_clip(metaimage(tmp_path / "sweep.igs.mha", frames, compressed))
    np.testing.assert_array_equal(list(clip), frames)
    assert clip.times == pytest.approx([0, 0.1, 0.3, 0.4, 0.75])
    assert clip.spacing is None


def test_a_detached_metaimage_with_windows_line_ends_and_a_real_spacing(tmp_path):
    fields = {"ElementDataFile": "my data.raw", "ElementSpacing": "0.2 0.1 1"}
    clip = read_clip(metaimage(tmp_path / "sweep.mhd", stack(5), ending="\r\n", **fields))
    np.testing.assert_array_equal(list(clip), stack(5))
    assert (clip.spacing, clip.aspect) == ((0.1, 0.2), 0.5)
    (tmp_path / "my data.raw").unlink()
    with pytest.raises(InputError, match=r"'my data\.raw' is missing"):
        read_clip(tmp_path / "sweep.mhd")


@pytest.mark.parametrize("stamp", ["99", "nan", "unknown"])
def test_unusable_timestamps_are_no_timing(tmp_path, stamp):
    assert read_clip(metaimage(tmp_path / "a.mha", stack(5), Seq_Frame0003_Timestamp=stamp)).times is None


@pytest.mark.parametrize("compressed", [False, True])
def test_a_metaimage_that_is_cut_or_claims_too_much(tmp_path, compressed):
    path = metaimage(tmp_path / "a.mha", stack(5), compressed)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        read_clip(path)
    with pytest.raises(InputError, match="past the limit"):
        read_clip(metaimage(path, stack(5), compressed, DimSize="99999 99999 5"))


@pytest.mark.parametrize("name", ["sweep.nrrd", "sweep.nhdr"])
@pytest.mark.parametrize("encoding", ["raw", "gzip"])
@pytest.mark.parametrize("frames", [stack(5), stack(5, dtype=">i2"), stack(5, (24, 34, 3))])
def test_plus_nrrd(tmp_path, frames, encoding, name):
    nrrd = pytest.importorskip("nrrd")
    colour = frames.ndim == 4
    header = {
        "encoding": encoding,
        "kinds": ["RGB-color"] * colour + ["domain", "domain", "list"],
        "space dimension": 2,
        "space directions": [[np.nan] * 2] * colour + [[0.2, 0], [0, 0.1], [np.nan] * 2],
        **{f"Seq_Frame{index:04}_Timestamp": str(time) for index, time in enumerate(TIMES)},
    }
    nrrd.write(str(tmp_path / name), frames, header, index_order="C")
    clip = read_clip(tmp_path / name)
    np.testing.assert_array_equal(list(clip), frames)
    assert clip.times == pytest.approx([0, 0.1, 0.3, 0.4, 0.75])
    assert clip.spacing == pytest.approx((0.1, 0.2))


def test_the_scale_in_a_plus_recordings_frame_fields(tmp_path):
    scales = {f"Seq_Frame{index:04}_micronsPerPixel": 180.5 for index in range(5)}
    assert read_clip(metaimage(tmp_path / "a.mha", stack(5), **scales)).spacing == (0.1805, 0.1805)
    scales["Seq_Frame0003_micronsPerPixel"] = 120
    clip = read_clip(metaimage(tmp_path / "b.mha", stack(5), **scales))
    assert clip.spacing is None and "scale changes" in clip.notices[0]


def slicer_sequence(path, frames, axis, unit="s", label="time", values=TIMES, encoding="raw"):
    """With the list of frames at this place among the axes."""
    nrrd, colour = pytest.importorskip("nrrd"), int(frames.ndim == 4)

    def with_list(others, entry):
        return [*others[: axis + colour], entry, *others[axis + colour :]]

    directions = [[np.nan] * 3] * colour + [[0, -0.2, 0], [0.3, 0, 0], [0, 0, 1]]
    header = {
        "encoding": encoding,
        "space": "left-posterior-superior",
        "space directions": with_list(directions, [np.nan] * 3),
        "kinds": with_list(["RGB-color"] * colour + ["domain"] * 3, "list"),
        "labels": with_list([""] * (3 + colour), label),
        "units": with_list([""] * (3 + colour), unit),
        f"axis {axis} index type": "numeric",
        f"axis {axis} index values": " ".join(map(str, values)),
    }
    nrrd.write(str(path), np.moveaxis(frames[:, None].T, -1, axis + colour), header)
    return path


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("axis", [0, 3])
@pytest.mark.parametrize("frames", [stack(5), stack(5, dtype=">i2"), stack(5, (24, 34, 3))])
def test_slicer_sequences_in_either_axis_order(tmp_path, monkeypatch, frames, axis, encoding):
    monkeypatch.setattr("echolume.formats.clips.from_array._BLOCK_BYTES", 2 * frames[0].nbytes)
    path = slicer_sequence(tmp_path / "a.seq.nrrd", frames, axis, encoding=encoding)
    clip = read_clip(path)
    clip[3][:] = 0
    order = [3, 0, 4, 1, 2]
    np.testing.assert_array_equal([clip[index] for index in order], frames[order])
    assert clip.times == pytest.approx([0, 0.1, 0.3, 0.4, 0.75])
    assert (clip.spacing, clip.notices, tabs_for(path)[0]) == ((0.3, 0.2), (), "ultrasound")


@pytest.mark.parametrize(
    ("options", "last", "notices"),
    [
        ({"unit": "ms"}, 0.00075, 0),
        ({"unit": ""}, 0.75, 1),
        ({"unit": "", "label": "frame"}, None, 0),
        ({"unit": "%", "label": "R-R 'phase"}, None, 0),
        ({"values": "abcde"}, None, 0),
    ],
)
def test_a_sequences_index_is_timing_only_if_it_is_time(tmp_path, options, last, notices):
    clip = read_clip(slicer_sequence(tmp_path / "a.seq.nrrd", stack(5), 0, **options))
    assert clip.times is None if last is None else clip.times[-1] == pytest.approx(last)
    assert len(clip.notices) == notices


@pytest.mark.parametrize(
    ("sizes", "lines"),
    [
        ("3 34 24", ["kinds: time domain domain", "spacings: 40 0.2 0.3", 'units: "ms" "mm" "mm"']),
        ("34 3 24", ["kinds: space time space", "spacings: 0.2 0.04 0.3", 'units: "" "s" ""']),
        (
            "34 1 24 3",
            [
                "space directions: (0.2,0,0,0) (0,1,0,0) (0,0,0.3,0) (0,0,0,40)",
                "kinds: space space space time",
                'space units: "mm" "mm" "mm" "ms"',
            ],
        ),
    ],
)
def test_nrrds_own_axis_of_time(tmp_path, sizes, lines):
    axis = [size for size in sizes.split() if size != "1"][::-1].index("3")
    header = "\n".join(["NRRD0005", "type: uchar", "encoding: raw", f"sizes: {sizes}", *lines, "", ""])
    (tmp_path / "a.nrrd").write_bytes(header.encode() + np.moveaxis(stack(3), 0, axis).tobytes())
    clip = read_clip(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(list(clip), stack(3))
    assert clip.times == pytest.approx([0, 0.04, 0.08]) and clip.spacing == (0.3, 0.2)


def test_a_sequence_of_volumes_is_no_clip(tmp_path):
    nrrd = pytest.importorskip("nrrd")
    nrrd.write(str(tmp_path / "a.nrrd"), np.zeros((3, 7, 6, 5), "u1"), {"kinds": ["list"] + ["domain"] * 3})
    with pytest.raises(InputError, match="open it as a volume"):
        read_clip(tmp_path / "a.nrrd")
    assert tabs_for(tmp_path / "a.nrrd") == ("volume",)


def test_compressed_frames_in_any_order_across_gzip_members(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_MIN_BOOKMARK_GAP", 2000)
    monkeypatch.setattr(streams, "_READ_SIZE", 333)
    frames = stack(40)
    (tmp_path / "data").write_bytes(
        gzip.compress(frames.tobytes()[:10_001]) + gzip.compress(frames.tobytes()[10_001:])
    )
    header = "NRRD0004\ntype: uchar\nsizes: 34 24 40\nencoding: gzip\ndata file: data\n"
    (tmp_path / "a.nhdr").write_text(header)
    clip = read_clip(tmp_path / "a.nhdr")
    for index in np.random.default_rng(0).integers(40, size=100):
        np.testing.assert_array_equal(clip[index], frames[index])


def test_a_long_compressed_clip_is_never_held_whole(tmp_path):
    frames = np.broadcast_to(np.arange(200, dtype=np.uint8)[:, None, None], (200, 500, 500))
    path = metaimage(tmp_path / "long.mha", frames, compressed=True)
    tracemalloc.start()
    clip = read_clip(path)
    values = [clip[index][0, 0] for index in (199, 3, 120)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values == [199, 3, 120]
    assert peak < frames.size / 10


def test_the_range_of_a_clip_that_starts_dim(tmp_path):
    frames = np.arange(60, dtype=np.uint16)[:, None, None] * np.full((4, 4), 50, np.uint16)
    assert read_clip(metaimage(tmp_path / "a.mha", frames, compressed=True)).value_range == (0, 2950)


def test_a_sequence_without_labels_is_timed_by_its_index(tmp_path):
    nrrd = pytest.importorskip("nrrd")
    header = {"kinds": ["domain", "domain", "list"], "axis 2 index values": "0 0.1 0.3"}
    nrrd.write(str(tmp_path / "a.seq.nrrd"), stack(3).T, header)
    clip = read_clip(tmp_path / "a.seq.nrrd")
    assert clip.times == pytest.approx([0, 0.1, 0.3])
    assert "taken as seconds" in clip.notices[0]


@pytest.mark.parametrize("axis", [0, 2])
def test_a_step_in_time_is_no_distance_in_a_volume(tmp_path, axis):
    nrrd = pytest.importorskip("nrrd")
    kinds, spacings = ["space", "space"], [0.2, 0.3]
    kinds.insert(axis, "time")
    spacings.insert(axis, 40)
    path = tmp_path / "a.nrrd"
    nrrd.write(str(path), np.moveaxis(stack(5).T, 2, axis), {"kinds": kinds, "spacings": spacings})
    volume = read_volume(path)
    np.testing.assert_array_equal(volume.data, stack(5))
    assert volume.spacing == pytest.approx((0.2, 0.3, 0.2))
    assert "third axis is time" in volume.notices[0]
