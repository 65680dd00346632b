import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, griddata
from scipy.ndimage import binary_erosion, gaussian_filter

from echolume import Clip, InputError, find_mask, inpaint, read_clip
from echolume.reconstruction.colours import brightness
from echolume.reconstruction.images import SensedBlocks, known_pixels, restore
from echolume.reconstruction.interpolation import interpolate
from echolume.reconstruction.patches import PatchAtoms, dct_atoms, learn_atoms
from echolume.reconstruction.progress import no_progress
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.source_image import image_from_clip, read_image


def texture(shape=(70, 90), seed=0):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), (0.9, 2))
    return np.clip(120 + 35 * field / field.std(), 0, 255).astype(np.uint8)


def image_of_frames(*frames):
    return image_from_clip(Clip("texture", len(frames), frames.__getitem__))


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


@pytest.mark.parametrize("name", ["thyroid_ybrfull_rle.dcm", "muscle_linear.png", "convex_bk.igs.mha"])
def test_it_beats_scipys_cubic_interpolation_on_real_tissue(sample, backend, name):
    picture = brightness(read_image(sample(name)).picture)
    known = np.random.default_rng(7).random(picture.shape) < 0.5
    with read_clip(sample(name)) as clip:
        tissue = find_mask(clip[0], backend="cpu")
    row, column = np.argwhere(tissue).mean(axis=0).astype(int)
    middle = np.s_[row - 110 : row + 110, column - 110 : column + 110]
    picture, known, tissue = (it[middle] for it in (picture, known, tissue))
    found = inpaint(np.where(known, picture, np.nan), known, backend=backend)
    cubic = griddata(np.argwhere(known), picture[known], tuple(np.indices(picture.shape)), "cubic")
    tissue &= np.isfinite(cubic)
    assert 20 * np.log10(rms((cubic - picture)[tissue]) / rms((found - picture)[tissue])) > 0.5


@pytest.mark.parametrize("atoms", ["dct", "learnt"])
@pytest.mark.parametrize("frames", [1, 3])
def test_the_dropped_pixels_do_not_affect_the_result(atoms, frames):
    chosen, clip = ImageSettings(atoms=atoms, patch=6), [texture(seed=seed) for seed in range(frames)]
    known = known_pixels(clip[0].shape, chosen)
    spoilt = np.where(known, clip[0], 255 - clip[0])
    one, other = (restore(image_of_frames(first, *clip[1:]), chosen) for first in (clip[0], spoilt))
    np.testing.assert_array_equal(one.omp, other.omp)
    np.testing.assert_array_equal(one.cubic, other.cubic)
    assert (one.omp[known] == clip[0][known]).all() and rms(one.omp - clip[0]) < 8


def doppler():
    picture = np.dstack([texture()] * 3)
    picture[20:40, 20:45] = 220, 30, 20
    picture[20:40, 45:70] = 20, 60, 230
    return picture


def test_colour_stays_where_it_was(backend):
    picture, known = doppler(), known_pixels((70, 90), ImageSettings())
    found = inpaint(np.where(known[..., None], picture, np.nan), known, backend=backend)
    apart = np.dstack([inpaint(channel, known, backend=backend) for channel in picture.transpose(2, 0, 1)])
    grey = np.ptp(picture, axis=2) == 0
    assert (found[known] == picture[known]).all() and rms(found - picture) < 1.5 * rms(apart - picture)
    assert not np.ptp(found, axis=2)[binary_erosion(grey, np.ones((7, 7)), border_value=1)].any()
    assert np.mean(np.ptp(found, axis=2)[grey] > 8) < 0.5 * np.mean(np.ptp(apart, axis=2)[grey] > 8)


def test_grey_in_three_channels_is_filled_as_grey_is(backend):
    known = known_pixels((70, 90), ImageSettings())
    masked = np.ma.masked_array(np.dstack([texture()] * 3), np.dstack([~known, 0 * known, 0 * known]))
    found = inpaint(masked, np.ones(masked.shape), backend=backend)
    np.testing.assert_allclose(found, np.dstack([inpaint(texture(), known, backend=backend)] * 3), atol=1e-3)


def test_a_wide_gap_takes_the_colour_around_it(backend):
    picture = np.full((60, 60, 3), (200, 40, 90), np.uint8)
    known = np.pad(np.zeros((30, 30), bool), 15, constant_values=True)
    np.testing.assert_allclose(inpaint(picture * known[..., None], known, backend=backend), picture, atol=0.1)


@pytest.mark.parametrize("sampling", ["pixels", "lines", "blocks"])
def test_each_sampling_restores_colour(backend, sampling):
    chosen = ImageSettings(sampling=sampling, atoms="learnt", patch=6)
    result = restore(image_of_frames(doppler()), chosen, backend=backend)
    for picture in (result.omp, result.cubic):
        assert np.median(picture[24:36, 24:40], axis=(0, 1)) == pytest.approx([220, 30, 20], abs=3)
        assert np.ptp(picture[50:], axis=2).max() < 5


def test_a_repeated_frame_is_not_learnt_from():
    assert len(image_of_frames(texture(), texture(), texture(seed=1)).other_frames) == 1


def test_the_scores_are_scikit_images():
    metrics = pytest.importorskip("skimage.metrics")
    original = dataclasses.replace(
        image_of_frames(texture()), scan=np.broadcast_to(np.arange(90) < 50, (70, 90))
    )
    result = restore(original, ImageSettings(keep=0.3))
    assert result.known.mean() == pytest.approx(0.3, abs=0.02)
    for name, score in result.scores.items():
        pair = original.picture.astype(float), getattr(result, name).astype(float)
        assert score.psnr == pytest.approx(
            metrics.peak_signal_noise_ratio(*(it[:, :50] for it in pair), data_range=255)
        )
        options = {"data_range": 255, "gaussian_weights": True, "use_sample_covariance": False, "full": True}
        assert score.ssim == pytest.approx(
            metrics.structural_similarity(*pair, **options)[1][5:-5, 5:50].mean()
        )


def test_the_interpolation_is_scipys():
    picture = texture((150, 200)).astype(np.float32)
    known = known_pixels(picture.shape, ImageSettings())
    expected = griddata(np.argwhere(known), picture[known], tuple(np.indices(picture.shape)), "cubic")
    inner = np.s_[5:-5, 5:-5]
    # Points of a grid have many triangulations that are equally good.
    assert rms((interpolate(picture, known, no_progress) - picture)[inner]) == pytest.approx(
        rms((expected - picture)[inner]), rel=0.03
    )
    known = known_pixels(picture.shape, ImageSettings(sampling="lines"))
    columns = np.flatnonzero(known[0])
    between = np.arange(columns[0], columns[-1] + 1)
    expected = CubicSpline(columns, picture[known].reshape(150, -1), axis=1, bc_type="natural")(between)
    limits = picture[known].min(), picture[known].max()
    np.testing.assert_allclose(
        interpolate(picture, known, no_progress)[:, between], expected.clip(*limits), atol=1e-3
    )


def test_a_gap_wider_than_a_patch_is_filled_smoothly(backend):
    ramp = np.add.outer(np.linspace(50, 100, 100), np.linspace(0, 100, 120))
    known = np.ones(ramp.shape, bool)
    known[30:70, 40:85] = False
    assert rms((inpaint(ramp * known, known, backend=backend) - ramp)[~known]) < 0.15 * ramp[~known].std()


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.integers(4, 13))
def test_any_mask_is_filled_within_the_known_range(backend, seed, rows, columns, share, patch):
    random = np.random.default_rng(seed)
    picture, known = (
        random.uniform(-5, 5, (rows, columns)).astype("f"),
        random.random((rows, columns)) < share,
    )
    known.flat[random.integers(known.size)] = True
    for found in (
        inpaint(picture, known, patch=patch, backend=backend),
        interpolate(picture, known, no_progress),
    ):
        np.testing.assert_allclose(found[known], picture[known], atol=1e-5)
        assert picture[known].min() <= found.min() and found.max() <= picture[known].max()


def test_blocks_that_are_sparse_are_sensed_exactly(backend):
    dictionary, random = dct_atoms(8), np.random.default_rng(0)
    blocks = 100 + 50 * dictionary.atoms[:, random.integers(1, 121, 12)].T.reshape(3, 4, 8, 8)
    picture = blocks.swapaxes(1, 2).reshape(24, 32)
    sensed = SensedBlocks(picture, 8, 0.5, seed=0)
    found = sensed.recover(dictionary._replace(weights=np.ones(121)), 0.2, backend, no_progress)
    assert rms(found - picture) < 0.01 < 2 < rms(sensed.back_projection() - picture)


def test_k_svd_finds_the_atoms_that_made_its_patches(backend):
    random = np.random.default_rng(0)
    truth, start = (it / np.linalg.norm(it, axis=0) for it in random.standard_normal((2, 36, 40)).astype("f"))
    patches = np.array(
        [truth[:, random.choice(40, 2, replace=False)] @ random.normal(size=2) for _ in range(3000)], "f"
    )
    start = (truth + start) / np.linalg.norm(truth + start, axis=0)
    learnt = learn_atoms(patches, PatchAtoms(start, np.ones(40)), backend).atoms
    assert np.abs(truth.T @ start).max() < 0.9 < 0.99 < np.median(np.abs(truth.T @ learnt).max(axis=1))


@pytest.mark.parametrize(
    ("picture", "known", "message"),
    [
        (np.ones((9, 9, 5)), np.ones((9, 9), bool), "must be grey or RGB"),
        (np.ones((9, 9)), np.zeros((9, 9), bool), "no pixel is known"),
        (np.full((9, 9), np.nan), np.eye(9), "NaN"),
    ],
)
def test_bad_input_is_named(picture, known, message):
    with pytest.raises(InputError, match=message):
        inpaint(picture, known)


@pytest.mark.gpu
def test_a_picture_on_the_device_comes_back_there_as_the_cpu_gives_it():
    import cupy

    picture, known = texture(), known_pixels((70, 90), ImageSettings())
    found = inpaint(cupy.asarray(picture), cupy.asarray(known))
    assert rms(found.get() - inpaint(picture, known, backend="cpu")) < 0.5
