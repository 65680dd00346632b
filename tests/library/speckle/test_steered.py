"""The steered method against a plain float64 reference, and what holds whatever the weights."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echolume import Despeckler, InputError, SpeckleSettings, despeckle
from echolume.network import Layer, Network
from echolume.resources import resource_path
from echolume.speckle.settings import load_network, newest_weights, weights_names
from support.frames import speckled, stack
from support.steered_reference import assert_close_pixels, sharpened, steer

NETWORK = load_network(newest_weights())
# The GPU keeps the network's maps in half precision.
TOLERANCE = {"cpu": 0.02, "cuda": 1.0}


def clean(frame, backend, **changes):
    changes = {"mask": "off", "value_range": (0, 255)} | changes
    return Despeckler("clean", backend=backend, **changes)(frame)


def with_holes(shape):
    rows, columns = np.indices(shape)
    fan = (rows > 20) & (np.abs(columns - 0.6 * shape[1]) < 0.6 * rows) & (rows < shape[0] - 19)
    return fan & (np.random.default_rng(1).random(shape) > 0.02)


@pytest.mark.parametrize(
    "shape",
    [(1, 1), (1, 50), (50, 1), (2, 3), (16, 16), (33, 47), (97, 31), (150, 170), (9, 2100), (1100, 20)],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_size_matches_the_reference(backend, shape, dtype):
    frame = speckled(shape, dtype)
    assert clean(frame, backend) == pytest.approx(steer(frame, NETWORK), abs=TOLERANCE[backend])


@pytest.mark.gpu
def test_a_frame_large_enough_to_fill_the_card():
    frame = speckled((530, 1030))
    assert_close_pixels(clean(frame, "cuda"), clean(frame, "cpu"))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.int32, np.float16])
def test_every_pixel_type(backend, dtype):
    frame = speckled((60, 75), dtype)
    low, high = (0, 255) if dtype is np.uint8 else (float(frame.min()), float(frame.max()))
    result = despeckle(frame, preset="clean", mask="off", backend=backend)
    assert result.dtype == dtype
    levels = [(pixels.astype(float) - low) * 255 / (high - low) for pixels in (frame, result)]
    assert_close_pixels(levels[1], steer(levels[0], NETWORK))


@pytest.mark.parametrize("channels", [3, 4])
def test_colour_keeps_its_differences_and_alpha(backend, channels):
    grey = speckled((60, 75)) // 2 + 30
    frame = np.dstack([grey + 20, grey, grey - 10, grey[::-1]])[..., :channels]
    luma = frame[..., :3] @ [0.299, 0.587, 0.114]
    result = clean(frame, backend).astype(int)
    assert_close_pixels(result[..., 1], grey + steer(luma, NETWORK) - luma)
    assert (result[..., :3] - result[..., 1:2] == [20, 0, -10]).all()
    assert (result[..., 3:] == frame[..., 3:]).all()


@pytest.mark.parametrize("strength", [0.3, 1, 4])
def test_mask_strength_sharpening_and_blend(backend, strength):
    frame, mask = speckled((120, 150), np.float32), with_holes((120, 150))
    result = clean(frame, backend, mask=mask, strength=strength, sharpen=0.8, blend=0.3, scale="fixed")
    filtered = sharpened(steer(frame, NETWORK, mask, strength), 0.8 * min(strength, 1), 2, mask)
    assert result == pytest.approx(filtered + 0.3**strength * (frame - filtered), abs=2 * TOLERANCE[backend])
    assert (result[~mask] == frame[~mask]).all()


@pytest.mark.parametrize("preset", ["clean", "natural"])
def test_what_the_mask_leaves_out_does_not_reach_the_tissue(backend, preset):
    frame, mask = speckled((120, 150)), with_holes((120, 150))
    dark, bright = (
        despeckle(
            np.where(mask, frame, np.uint8(ink)), preset=preset, mask=mask, scale="fixed", backend=backend
        )
        for ink in (0, 255)
    )
    assert (dark[mask] == bright[mask]).all()
    assert (bright[~mask] == 255).all()


def test_an_empty_mask_and_no_strength_change_nothing(backend):
    frame = speckled((40, 50))
    assert (clean(frame, backend, mask=np.zeros(frame.shape, bool)) == frame).all()
    assert (despeckle(frame, preset="natural", strength=0, backend=backend) == frame).all()


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.integers(1, 70), st.integers(1, 70), st.floats(0.1, 5))
def test_any_weights_keep_the_mean_and_make_no_new_extreme(backend, monkeypatch, seed, height, width, spread):
    random = np.random.default_rng(seed)
    layers = (
        Layer(layer.level, random.normal(0, layer.weights.std(), layer.weights.shape), layer.bias)
        for layer in NETWORK.layers[:-1]
    )
    last = NETWORK.layers[-1]
    network = Network((*layers, Layer(0, random.normal(0, spread, last.weights.shape), last.bias)))
    monkeypatch.setattr("echolume.speckle.plan.load_network", lambda _: network)
    frame = random.uniform(20, 200, (height, width))
    result = clean(frame, backend)
    assert result.mean() == pytest.approx(frame.mean(), abs=1e-9)
    assert frame.min() - 1e-9 <= result.min() <= result.max() <= frame.max() + 1e-9


def test_a_flat_frame_stays_exactly_flat(backend):
    frame = np.full((45, 70), 77.3, np.float32)
    assert (clean(frame, backend, sharpen=2) == frame).all()


def test_one_despeckler_follows_changes_of_method_mask_and_size(backend):
    despeckler = Despeckler(backend=backend)
    for preset, shape, mask in [
        ("clean", (120, 150), "off"),
        ("natural", (120, 150), with_holes((120, 150))),
        ("flat", (120, 150), "off"),
        ("clean", (120, 150), ~with_holes((120, 150))),
        ("natural", (50, 40), "off"),
    ]:
        despeckler.settings = SpeckleSettings.from_preset(preset, mask=mask, scale="fixed")
        frames = stack(4, shape)
        alone = [Despeckler(despeckler.settings, backend=backend)(frame) for frame in frames]
        assert np.array_equal(list(despeckler.stream(frames)), alone)


def test_persistence_steadies_still_tissue(backend):
    frames = np.random.default_rng(0).normal(100, 15, (6, 64, 80)).astype(np.uint8)
    plain, steadied = (
        despeckle(frames, preset="natural", mask="off", persistence=amount, backend=backend).astype(float)
        for amount in (0, 1)
    )
    assert np.abs(steadied[0] - plain[0]).max() <= 1
    assert steadied[3:] == pytest.approx(
        np.array([plain[end - 3 : end + 1].mean(0) for end in (3, 4, 5)]), abs=2.5
    )


def test_sharpening_steepens_an_edge_without_a_halo(backend):
    edge = np.tile(np.interp(np.arange(40), [16, 24], [50, 150]), (20, 1))
    soft, sharp = (despeckle(edge, preset="classic", sharpen=amount, backend=backend) for amount in (0, 2))
    assert sharp == pytest.approx(sharpened(soft, 2, 2), abs=1e-6)
    assert np.diff(sharp).max() > np.diff(soft).max()
    assert soft.min() <= sharp.min() <= sharp.max() <= soft.max()


def test_a_frame_too_large_for_the_memory_is_refused_and_the_next_is_filtered(monkeypatch):
    monkeypatch.setattr("echolume.formats.memory.free_memory", lambda: 100_000_000)
    despeckler, small = Despeckler("clean", backend="cpu", mask="off"), speckled((40, 50))
    with pytest.raises(
        InputError, match=r"2000 × 1000 pixels with the steered method needs 3\d\d MB of memory"
    ):
        despeckler(np.zeros((1000, 2000), np.uint8))
    assert (despeckler(small) == clean(small, "cpu")).all()


def test_weights_are_named_by_their_content():
    for name in weights_names():
        content = resource_path(f"weights/{name}.npz").read_bytes()
        assert hashlib.sha256(content).hexdigest().startswith(name)
        assert len(content) <= 2_000_000


def test_settings_name_their_weights():
    assert SpeckleSettings(method="steered").weights == newest_weights()
    assert SpeckleSettings.from_preset("clean", method="gradient").weights is None
    with pytest.raises(InputError, match=f"weights must be one of .*{newest_weights()}.*not '0badc0de'"):
        SpeckleSettings.from_preset("clean", weights="0badc0de")


@pytest.mark.parametrize(
    ("preset", "change"),
    [("clean", {"threshold": 9}), ("natural", {"fill": 1}), ("flat", {"weights": newest_weights()})],
)
def test_a_change_without_effect_is_refused(preset, change):
    with pytest.raises(InputError, match=f"{next(iter(change))} has no effect with the"):
        despeckle(speckled((8, 8)), preset=preset, **change)
