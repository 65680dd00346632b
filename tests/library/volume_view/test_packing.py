"""A volume's way into 16 bits, on both back ends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter, minimum_filter

from echolume.backends import get_backend, is_device_array, on_host
from echolume.volume_view import packing
from echolume.volume_view.packing import BRICK, Packer
from echolume.volume_view.summary import summarise_volume
from support.raycasting import header_for


def placed(array, backend):
    return pytest.importorskip("cupy").asarray(array) if backend == "cuda" else array


def packer_for(data, backend, max_side=2048, axes=None):
    return Packer(summarise_volume(data, header_for(data, axes)), get_backend(backend), max_side)


def decoded(packed):
    codes, (zero, full) = on_host(packed.codes), packed.coded_range
    return np.where(codes, zero + codes / 65535 * (full - zero), np.nan)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u8", "f2", "f4", "f8", "?"])
def test_every_type_is_kept_to_half_a_code(backend, dtype):
    data = np.random.default_rng(0).uniform(0, 100, (5, 9, 35)).round(0 if dtype == "?" else 3).astype(dtype)
    packed = packer_for(data, backend).pack(placed(data, backend))
    assert is_device_array(packed.codes) == is_device_array(packed.ranges) == (backend == "cuda")
    assert abs(decoded(packed) - data).max() <= 0.501 * np.ptp(packed.coded_range) / 65535


@given(st.tuples(*[st.integers(1, 37)] * 3), st.sampled_from([5, 12, 2048]), st.booleans())
def test_boxes_are_averaged_and_bricks_know_their_range(backend, shape, max_side, strided):
    random = np.random.default_rng(sum(shape))
    data = random.uniform(-5, 5, shape)
    data[random.random(shape) < 0.2] = random.choice([np.nan, np.inf, -np.inf])
    values = placed(np.pad(data.T, 2), backend)[2:-2, 2:-2, 2:-2].T if strided else placed(data, backend)
    packer = packer_for(data, backend, max_side)
    packed = packer.pack(values)
    codes, factors = on_host(packed.codes), packed.factors
    assert max(codes.shape) <= max_side
    assert bool(packer.notice) == (max(shape) > max_side)

    spare = [(0, -length % factor) for length, factor in zip(shape, factors, strict=True)]
    boxes = np.ma.masked_invalid(np.pad(data, spare, constant_values=np.nan))
    means = boxes.reshape(np.column_stack([codes.shape, factors]).ravel()).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(decoded(packed), means.filled(np.nan), atol=np.ptp(packed.coded_range) / 65535)
    around, middles = np.pad(codes, (0, BRICK), mode="edge"), [slice(4, 4 + n, BRICK) for n in codes.shape]
    for channel, extreme in enumerate((minimum_filter, maximum_filter)):
        expected = extreme(around, BRICK + 2, mode="nearest")[tuple(middles)]
        np.testing.assert_array_equal(on_host(packed.ranges)[..., channel], expected)


def test_overshoot_fits_and_the_result_shares_no_memory(backend):
    data = np.linspace(1e6, 1e6 + 1, 64).reshape(4, 4, 4)
    later = 1e6 + (data - 1e6) * 1.32 - 0.16
    values = placed(later.copy(), backend)
    packed = packer_for(data, backend).pack(values)
    values[...] = 0
    np.testing.assert_allclose(decoded(packed), later, rtol=0, atol=2e-5)


@pytest.mark.parametrize("shape", [(5, 6, 7), (60, 60, 60)])
def test_a_hot_voxel_leaves_the_rest_its_precision(backend, shape):
    data = np.random.default_rng(0).random(shape)
    data[1, 2, 3], data[3, 2, 1] = 1e30, -1e12
    found, usual = decoded(packer_for(data, backend).pack(placed(data, backend))), abs(data) <= 1
    assert abs(found - data)[usual].max() < 3e-4
    assert found[3, 2, 1] < -1 < 2 < found[1, 2, 3]


def test_a_volume_past_the_memory_budget_loses_its_finest_axes_first(monkeypatch):
    monkeypatch.setattr(packing, "MAX_TEXELS", 5000)
    data = np.zeros((10, 40, 40), np.uint8)
    packer = packer_for(data, "cpu", axes=np.diag([1, 1, 5]))
    assert packer.pack(data).codes.shape == (10, 20, 20)
    assert "graphics memory" in packer.notice
    assert "20 × 20 × 10" in packer.notice


def test_slabs_that_are_converted_join_up(monkeypatch):
    data = np.random.default_rng(0).integers(0, 999, (23, 9, 9), np.int16)
    packer = packer_for(data, "cpu", max_side=9)
    monkeypatch.setattr("echolume.cpu.voxels._SLAB", 500)
    np.testing.assert_array_equal(packer.pack(data).codes, packer.pack(data.astype(float)).codes)


def test_packed_volumes_come_to_the_host_on_request(backend):
    data = np.random.default_rng(0).random((9, 9, 9))
    packer = packer_for(data, backend)
    packer.deliver_on_host()
    packed = packer.pack(placed(data, backend))
    assert isinstance(packed.ranges, np.ndarray)
    np.testing.assert_array_equal(packed.codes, packer.pack(data).codes)
