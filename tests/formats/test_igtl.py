"""OpenIGTLink messages, against the specification."""

import io
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from echolume import InputError
from echolume.formats.igtl.image import MAX_MESSAGE_BYTES, encode_image
from echolume.formats.igtl.message import check_stamp, pack_message
from echolume.formats.igtl.reader import ImageReader
from support.frames import speckled, stack
from support.scanner import SCALAR_TYPES, crc64, damaged, image, image_content, message, with_metadata

A, B, C = stack(3, (5, 7))


def read(*messages, device=None, chunk=1 << 20):
    """Each image, or the text of its rejection."""
    file, found = io.BytesIO(messages[0] if len(messages) == 1 else b"".join(messages)), []

    def read_into(view):
        if count := file.readinto(view[:chunk]):
            return count
        raise ConnectionError

    with pytest.raises(ConnectionError):
        for item in ImageReader(read_into, device):
            found.append(str(item) if isinstance(item, InputError) else item)
    return found


def assert_frames(found, *expected):
    np.testing.assert_array_equal([item.pixels for item in found if not isinstance(item, str)], expected)


def test_the_tests_own_checksum_has_the_standard_check_value():
    assert crc64(b"123456789") == 0x6C40DF5F0B497347


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", SCALAR_TYPES)
def test_every_scalar_type_in_either_byte_order(kind, order):
    pixels = speckled((5, 7), np.dtype(kind))
    (found,) = read(image(pixels.astype(order + kind), stamp=1_700_000_000.25))
    np.testing.assert_array_equal(found.pixels, pixels, strict=True)
    assert found.timestamp == 1_700_000_000.25


@pytest.mark.parametrize("channels", [3, 4])
def test_colour_is_interleaved_and_loses_its_alpha(channels):
    pixels = speckled((5, 7, channels))
    assert_frames(read(image(pixels)), pixels[..., :3])


@pytest.mark.parametrize("extra", [b"", b"from the future"])
def test_header_version_2_wraps_the_content(extra):
    index, metadata = struct.pack(">HHHI", 1, 5, 3, 6), b"Probeconvex"
    extended = struct.pack(">HHII", 12 + len(extra), len(index), len(metadata), 7) + extra
    assert_frames(read(message(extended + image_content(A) + index + metadata, version=2)), A)


@given(st.integers(0, 10**6))
def test_spacing_is_the_length_of_the_direction_vectors_and_1_is_none(seed):
    axes = Rotation.random(random_state=seed).as_matrix()
    scaled, plain = read(*(message(image_content(A, spacing, axes)) for spacing in ((0.2, 0.35), (1, 1))))
    assert scaled.pose.spacing == (0.2, 0.35)
    assert plain.pose.spacing is None


@pytest.mark.parametrize(
    ("entries", "spacing"),
    [
        ({"micronsPerPixel": "180.5"}, (0.1805, 0.1805)),
        ({"Gain": "50", "MicronsPerPixel": "97,25 "}, (0.09725, 0.09725)),
        ({"SpacingX": "0.3", "SpacingY": "0.2"}, (0.2, 0.3)),
        ({"ElementSpacing": "0.3 0.2 1"}, (0.2, 0.3)),
        ({"SpacingX": "0.3"}, None),
        ({"micronsPerPixel": "0"}, None),
        ({"micronsPerPixel": "nan"}, None),
        ({}, None),
    ],
)
def test_metadata_gives_the_scale_that_the_vectors_lack(entries, spacing):
    axes = Rotation.random(random_state=0).as_matrix() * 1.0002
    (found,) = read(with_metadata(image_content(A, axes=axes), entries))
    assert found.pose.spacing == spacing and not found.notices
    across, down, _, centre = found.pose.vectors
    first_pixel = np.array([10, 20, 30]) - 3 * axes[0] - 2 * axes[1]
    np.testing.assert_allclose(centre - 3 * across - 2 * down, first_pixel, atol=1e-5)


@pytest.mark.parametrize(("microns", "notices"), [("201", 0), ("300", 1)])
def test_calibrated_vectors_win_over_metadata_and_a_disagreement_gets_a_notice(microns, notices):
    (found,) = read(with_metadata(image_content(A, (0.2, 0.2)), {"micronsPerPixel": microns}))
    assert (found.pose.spacing, len(found.notices)) == ((0.2, 0.2), notices)


def test_malformed_metadata_costs_only_the_scale():
    index, data = struct.pack(">HHHI", 1, 15, 3, 5), b"micronsPerPixel18"
    extended = struct.pack(">HHII", 12, len(index), len(data), 7)
    found = read(message(extended + image_content(A) + index + data, version=2))
    assert_frames(found, A)
    assert found[0].pose.spacing is None


@pytest.mark.parametrize("length", [0, np.nan, np.inf])
def test_a_spacing_that_is_no_length_is_none(length):
    with np.errstate(invalid="ignore"):
        assert read(image(A, (length, 0.2)))[0].pose.spacing is None


@pytest.mark.parametrize(("extent", "spacing"), [((1, 7, 5), (1, 0.2)), ((7, 1, 5), (1, 0.35))])
def test_any_axis_may_be_the_flat_one(extent, spacing):
    (found,) = read(message(image_content(A, (0.2, 0.35), extent=extent)))
    assert_frames([found], A)
    assert found.pose.spacing == spacing


def test_a_sub_volume_updates_its_part_of_the_frame():
    part = message(image_content(B[1:3, 2:6], size=(7, 5, 1), start=(2, 1, 0)))
    alone, patched = np.zeros_like(A), A.copy()
    alone[1:3, 2:6] = patched[1:3, 2:6] = B[1:3, 2:6]
    assert_frames(read(part, image(A), part), alone, A, patched)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (damaged(image(B)), "CRC"),
        (image(B, version=3), "header version 3"),
        (image(B, version=2), "extended header"),
        (message(b"short", version=2), "extended header"),
        (message(image_content(B)[:40]), "header is cut short"),
        (message(image_content(B)[:-1]), "34 bytes of pixels and needs 35"),
        (message(image_content(B, code=9)), "scalar type 9"),
        (message(image_content(B, size=(7, 5, 3))), "7 × 5 × 3 voxels is a volume"),
        (message(image_content(B, start=(1, 0, 0))), "sub-volume"),
        (message(image_content(B, size=(8193, 5, 1))), "limit of 8192"),
        (message(image_content(B.astype("f8"), size=(8192, 8192, 1))), "limit of 256 MiB"),
        (message(image_content(B[:0])), "empty"),
        (image(np.zeros((2, 2, 5), "u1")), "5 channels"),
        (image(np.full((2, 2), np.nan, "f4")), "NaN"),
        (image(np.array([[1, -1], [0, 0]]) * np.finfo("f8").max), "placeholder"),
        (image(np.array([[0, 1.2e308], [0, -1.2e308]])), "placeholder"),
        (image(B, size=MAX_MESSAGE_BYTES + 1), "limit of 256 MiB"),
        (message(b"", "POLYDATA", size=2**63), "limit of 256 MiB"),
        (b"HTTP/1.1 400 Bad Request\r\n" * 9, "not OpenIGTLink"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_rejected_without_taking_memory_and_the_next_is_read(bad, cause):
    tracemalloc.start()
    found = read(image(A), bad, image(C))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 3 and cause in found[1]
    assert_frames(found, A, C)
    assert peak < 1 << 20


def test_other_messages_are_skipped_without_being_held():
    large = message(b"", "POLYDATA", size=20 << 20) + bytes(20 << 20)
    data = large + message(image(B), "STRING") + message(b"", "STATUS") + message(b"") + image(A)
    tracemalloc.start()
    found = read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 1 and peak < 1 << 20
    assert_frames(found, A)


def overstated(data, extra):
    return data[:42] + struct.pack(">Q", len(data) - 58 + extra) + data[50:]


@pytest.mark.parametrize("chunk", [1, 100, 1 << 20])
@pytest.mark.parametrize("extra", [58, 100, len(image(C)), 1000, 200 << 20])
@pytest.mark.parametrize(
    "bad",
    [
        image(B),
        with_metadata(image_content(B), {"Probe": "convex"}),
        image(B, device="Other"),
        message(bytes(48), "TRANSFORM"),
        message(b"", "STATUS"),
        message(b""),
    ],
    ids=["image", "version 2", "another device's", "transform", "empty status", "empty image"],
)
def test_a_header_that_overstates_its_length_is_reported_and_costs_no_later_frame(bad, extra, chunk):
    found = read(image(A), overstated(bad, extra), image(C), image(A), chunk=chunk)
    assert [isinstance(item, str) for item in found] == [False, True, False, False]
    assert_frames(found, A, C, A)


def test_frames_are_found_again_within_an_image_whose_fields_overstate_it_too():
    huge = message(image_content(B, size=(8000, 8000, 1), extent=(8000, 8000, 1)), size=72 + 8000**2)
    found = read(huge, image(C), image(A))
    assert "overstates" in found[0]
    assert_frames(found, C, A)


def test_pixels_that_look_like_a_message_are_pixels():
    pixels = np.frombuffer(bytes(10) + image(A) + bytes(25), "u1").reshape(10, 20)
    assert_frames(read(image(pixels)), pixels)


def test_one_device_is_followed():
    volume = message(image_content(C, size=(7, 5, 3)), device="CT")
    messages = (volume, image(A, device="Left"), image(B, device="Right"), image(C, device="Left"))
    assert_frames(read(*messages), A, C)
    assert_frames(read(*messages, device="Right"), B)


@given(st.integers(1, len(image(B)) - 1), st.integers(1, 300))
def test_after_a_cut_no_wrong_frame_is_given_and_reading_goes_on(cut, chunk):
    found = read(image(A), image(B)[:cut], *[image(C)] * 200, chunk=chunk)
    frames = [item.pixels for item in found if not isinstance(item, str)]
    assert len(frames) < len(found) and len(frames) > 1
    np.testing.assert_array_equal(frames, [A] + [C] * (len(frames) - 1))


@given(st.lists(st.tuples(st.integers(0, 71), st.integers(0, 255)), max_size=4))
def test_any_image_header_gives_a_frame_or_a_rejection(changes):
    content = bytearray(image_content(B))
    for position, value in changes:
        content[position] = value
    found = read(image(A), message(bytes(content)), image(C))
    assert len(found) == 3
    assert_frames(found[::2], A, C)


def test_a_timestamp_of_all_ones_can_be_passed_on():
    stamped = image(A)[:34] + b"\xff" * 8 + image(A)[42:]
    (found,) = read(stamped)
    check_stamp("Probe", found.timestamp)
    assert pack_message("IMAGE", "Probe", found.timestamp, encode_image(found.pixels, found.pose)) == stamped


@pytest.mark.parametrize("pixels", [A, speckled((5, 7, 3)), speckled((5, 7), np.int16)])
def test_what_is_written_is_byte_for_byte_the_specifications(pixels):
    expected = image(pixels, (0.2, 0.35), stamp=12.5)
    (found,) = read(expected)
    assert pack_message("IMAGE", "Probe", 12.5, encode_image(found.pixels, found.pose)) == expected
