"""A volume's summary, and the presets that are fitted to it."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume.volume_view.camera import initial_camera
from echolume.volume_view.presets import (
    fit_preset,
    initial_appearance,
    initial_preset,
    matching_preset,
    preset_labels,
)
from echolume.volume_view.summary import summarise_volume
from support.raycasting import header_for

DISTANCE = np.linalg.norm(np.indices((48, 48, 48)) - 23.5, axis=0)
NOISE = np.random.default_rng(0).standard_normal(DISTANCE.shape)


def summary_of(data, axes=None, **facts):
    return summarise_volume(data, header_for(data, axes, **facts))


def opacity_of(data, summary):
    return initial_appearance(summary).transfer.at(data)[..., 3]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e12, -3e13), (1, 1e6), (-1, 0)])
@pytest.mark.parametrize(("radius", "noise"), [(20, 0), (20, 0.1), (8, 0.1), (5, 0.15)])
def test_the_first_view_shows_the_object_and_not_its_background(radius, noise, scale, offset):
    ball = radius > DISTANCE
    data = (ball + noise * NOISE) * scale + offset
    summary = summary_of(data)
    opacity = opacity_of(data, summary)
    assert np.median(opacity[ball]) > 0.2
    assert opacity[~ball].mean() < 0.006
    assert summary.value_range == (data.min(), data.max())
    assert summary.window[0] <= np.median(data[~ball]) <= summary.window[1]


def test_a_shadow_and_dim_tissue_are_not_taken_for_noise_that_hides_the_bright_tissue():
    greys = np.repeat([0, 35, 76, 190], [3, 8, 26, 11])[:, None, None]
    data = (greys + 6 * NOISE * (greys > 0)).astype(np.uint8)
    opacity = opacity_of(data, summary_of(data))
    assert np.median(opacity[-11:]) > 0.2
    assert opacity[:-11].mean() < 0.006


def test_the_camera_frames_the_object_and_faces_a_slab():
    data = np.zeros((12, 100, 100))
    data[2:10, 60:90, 10:40] = 1
    summary = summary_of(data)
    camera = initial_camera(summary)
    seen = camera.project(summary.space.from_voxels(np.argwhere(data)[:, ::-1]))
    assert 0.6 < abs(seen).max() < 1
    assert camera.back[2] > 0.8


def test_a_bright_core_is_seen_through_its_cover():
    data = 60.0 * (DISTANCE < 22) + 150 * (DISTANCE < 9) + 5 * NOISE
    opacity = opacity_of(data, summary_of(data))
    assert 0 < np.median(opacity[(DISTANCE > 10) & (DISTANCE < 21)]) < 0.01
    assert np.median(opacity[DISTANCE < 8]) > 0.3


@pytest.mark.parametrize("modality", ["", "CT"])
def test_a_ct_gets_hounsfield_presets_despite_its_padding(modality):
    data = np.select([DISTANCE < 9, DISTANCE < 18, DISTANCE < 27], [900, 40, -1000], -3024) + 10 * NOISE
    summary = summary_of(data.astype(np.int16), modality=modality)
    assert initial_preset(summary) == "ct-bone"
    assert fit_preset("ct-bone", summary)[1] == 300
    assert -1100 < summary.window[0] < -950


@pytest.mark.parametrize("data", [1000 * NOISE, 200.0 * (DISTANCE < 9)])
def test_other_values_are_not_taken_for_hounsfield_units(data):
    assert not summary_of(data).hounsfield
    assert not summary_of(np.abs(data), modality="CT").hounsfield


def test_the_histogram_of_whole_numbers_is_no_comb():
    summary = summary_of(np.resize(np.arange(700), (70, 10, 30)))
    assert summary.histogram.sum() == 21000
    assert len(set(summary.histogram[:-1])) == 1


@given(
    st.lists(st.sampled_from([0, 1, -7.5, 1e-20, 3e30, np.nan, np.inf, -np.inf]), min_size=1, max_size=4),
    st.tuples(*[st.sampled_from([1, 2, 11])] * 3),
    st.sampled_from(["", "CT", "MR", "US"]),
)
def test_any_values_give_ranges_and_presets_that_can_be_used(values, shape, modality):
    summary = summary_of(np.resize(np.array(values, np.float32), shape), modality=modality)
    appearance = initial_appearance(summary)
    for low, high in (
        summary.window,
        summary.shown_range,
        summary.slider_range,
        appearance.window,
        appearance.transfer.span,
    ):
        assert -np.inf < low < high < np.inf
    assert matching_preset(appearance, summary) == initial_preset(summary)
    for name in preset_labels():
        assert np.all(np.diff([point.value for point in fit_preset(name, summary)[0].points]) >= 0)


def test_a_huge_volume_takes_little_memory_and_no_speck_is_missed():
    data = np.zeros((200, 500, 500), np.float32)
    data[101, 7, 3], data[50, 0, 0] = 9, np.nan
    tracemalloc.start()
    summary = summary_of(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary.value_range == (0, 9)
    assert opacity_of(np.array([0.0, 9]), summary).round(1).tolist() in ([0, 0.6], [0, 0.9])
    assert peak < data.nbytes / 3
