"""The flow against a plain reference, exact solutions and peers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from echolume import smooth_volume
from echolume.backends import get_backend, on_host
from echolume.volume.flow import Flow
from echolume.volume.phantom import clean_phantom, noisy_phantom
from echolume.volume.settings import FlowSettings, largest_step
from echolume.volume.spline import Spline
from support.flow_reference import coefficients, reference_flow

METHODS = [(scheme, integrator) for scheme in ("cubic", "fourth-order") for integrator in ("euler", "rk4")]


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fitted(values, backend):
    spline = Spline(values.shape, values.dtype, get_backend(backend))
    spline.fit(get_backend(backend).xp.asarray(values))
    return 216 * on_host(spline.coefficients)


def test_the_coefficients_are_scipys(backend):
    values = noise((41, 70, 133))
    assert abs(fitted(values, backend) - ndimage.spline_filter(values, 3, mode="reflect")).max() < 1e-12


@pytest.mark.parametrize("length", [1, 2, 3, 31, 32, 33, 63, 64, 65, 97, 256, 257, 999])
@pytest.mark.parametrize("axis", range(3))
def test_lines_of_any_length_are_solved(backend, axis, length):
    values = noise(np.roll((length, 3, 37), axis))
    assert abs(fitted(values, backend) - coefficients(values)).max() < 1e-12


@pytest.mark.parametrize(("scheme", "integrator"), METHODS)
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
def test_it_is_the_reference(backend, scheme, integrator, precision, tolerance):
    values, method = 1000 + noise((37, 45, 70)), {"scheme": scheme, "integrator": integrator}
    values = values.astype(precision)
    result = smooth_volume(
        values, time=0.21, dt=0.07, spacing=(2, 0.7, 0.9), precision=precision, backend=backend, **method
    )
    expected = reference_flow(values, 3, 0.07, (2, 0.7, 0.9), **method)
    assert abs(result - expected).max() < tolerance * np.ptp(values)


@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 3, 4, 5, 8, 17, 34])] * 3),
    spacing=st.tuples(*[st.floats(0.2, 5)] * 3),
    method=st.sampled_from(METHODS),
    epsilon=st.sampled_from([1e-4, 1e-2, 1]),
)
def test_any_shape_and_spacing_gives_the_reference(backend, shape, spacing, method, epsilon):
    values, (scheme, integrator) = noise(shape), method
    options = {"spacing": spacing, "scheme": scheme, "integrator": integrator, "epsilon": epsilon}
    result = smooth_volume(values, time=0.1, dt=0.05, backend=backend, **options)
    expected = reference_flow(values, 2, 0.05, **options) if values.size > 1 else values
    assert abs(result - expected).max() < 1e-10


@pytest.mark.gpu
@pytest.mark.parametrize(("scheme", "integrator"), METHODS)
def test_the_gpu_is_the_cpu(scheme, integrator):
    values = noisy_phantom(100).data.astype(float)[3:, :, 11:]
    values[40:60, 30:70, :25] = np.nan
    cpu, gpu = (
        smooth_volume(values, time=2, scheme=scheme, integrator=integrator, backend=backend)
        for backend in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu, cpu, rtol=0, atol=1e-8)


def sphere_error(side, smooth, spacing=(1, 1, 1)):
    """The RMS error of the distance in a shell, as a share of the box. The same problem at every size."""
    axes = [(np.arange(round(side / h)) + 0.5) * h - side / 2 for h in spacing]
    radius = np.sqrt(sum(axis**2 for axis in np.ix_(*axes)))
    time = 0.004 * side**2
    error = smooth(radius, time) - np.sqrt(radius**2 + 4 * time)
    return np.sqrt(np.mean(error[abs(radius / side - 0.25) < 0.03] ** 2)) / side


@pytest.mark.parametrize(("scheme", "order"), [("cubic", 2), ("fourth-order", 4)])
def test_shrinking_spheres_converge_at_the_schemes_order(backend, scheme, order):
    def error(side, time=0.002):
        squared = sum(axis**2 for axis in np.ix_(*[(np.arange(side) + 0.5) / side - 0.5] * 3))
        bell = np.exp(-squared / 0.03)  # Unlike a distance, it is smooth at the centre.
        result = smooth_volume(bell, time=time * side**2, scheme=scheme, epsilon=1e-9, backend=backend)
        wrong = result - np.exp(-(squared + 4 * time) / 0.03)
        return np.sqrt(np.mean(wrong[abs(np.sqrt(squared) - 0.22) < 0.05] ** 2))

    assert np.log2(error(24) / error(48)) == pytest.approx(order, abs=0.1)


def test_a_sphere_stays_round_in_oblong_voxels(backend):
    def error(spacing):
        return sphere_error(
            48,
            lambda values, time: smooth_volume(values, time=time, spacing=spacing, backend=backend),
            (2, 1, 1.5),
        )

    assert error((2, 1, 1.5)) < 2e-5
    assert error((1, 1, 1)) > 1e-3


def test_the_defaults_are_twenty_times_as_exact_as_simpleitk(backend):
    sitk = pytest.importorskip("SimpleITK")

    def peer(values, time):
        steps = int(np.ceil(time / 0.125))
        return sitk.GetArrayFromImage(sitk.CurvatureFlow(sitk.GetImageFromArray(values), time / steps, steps))

    ours = sphere_error(64, lambda values, time: smooth_volume(values, time=time, backend=backend))
    assert 20 * ours < sphere_error(64, peer) < 1e-4


@pytest.mark.parametrize(("scheme", "integrator"), METHODS)
@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1.2), (4, 4, 1)])
def test_the_largest_step_is_stable_on_noisy_ramps_and_a_third_more_is_not(
    backend, scheme, integrator, spacing
):
    settings, ripple = FlowSettings(scheme=scheme, integrator=integrator), 1e-3 * noise((20, 20, 20))

    def growth(slope, dt):
        ramp = np.tensordot(np.multiply(slope, spacing), np.indices(ripple.shape), 1)
        noisy, clean = (
            Flow(values, spacing, settings, get_backend(backend)) for values in (ramp + ripple, ramp)
        )
        for flow in [noisy, clean] * 60:
            flow.step(dt)
        left = on_host(noisy.values - clean.values)
        return ndimage.laplace(left)[5:-5, 5:-5, 5:-5].std() / ndimage.laplace(ripple).std()

    slopes, dt = [(1, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 0)], largest_step(settings, spacing)
    assert max(growth(slope, dt) for slope in slopes) < 1
    assert growth((1, 0, 0), dt * 4 / 3) > 10


def test_the_defaults_take_the_noise_out_of_the_phantom(backend):
    truth, noisy = clean_phantom(64), noisy_phantom(64).data
    assert np.std(smooth_volume(noisy, backend=backend) - truth) < 0.5 * np.std(noisy - truth)


def test_a_lone_hot_voxel_goes_and_a_flat_edge_stays(backend):
    edge = np.zeros((24, 24, 24))
    edge[:, :, 16:] = 1
    hot = edge.copy()
    hot[12, 12, 5] = 1
    assert abs(smooth_volume(hot, time=2, backend=backend) - edge).max() < 0.03


@pytest.mark.parametrize("factor", [1e-300, 1e-20, 1e20, 1e300])
def test_the_unit_does_not_matter(backend, factor):
    values = noise((9, 10, 11))
    scaled = smooth_volume(values * factor, backend=backend) / factor
    assert abs(scaled - smooth_volume(values, backend=backend)).max() < 1e-12
