"""Asymmetric volumes, and checks that every format's tests make."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from echolume import InputError, read_volume
from echolume.formats.volumes.reading import open_volume

FLIP = np.diag([-1.0, -1, 1, 1])  # Between LPS and RAS.


def voxels(shape=(5, 6, 7), dtype="int16", seed=0):
    return np.random.default_rng(seed).integers(0, 120, shape).astype(dtype)


def oblique(*, shear=0.0, mirrored=False):
    affine = np.eye(4)
    steps = np.array([[-0.5 if mirrored else 0.5, 0, 0], [0, 0.8, shear], [0, 0, 2.0]])
    affine[:3, :3] = Rotation.from_euler("xyz", (10, 25, -40), degrees=True).as_matrix() @ steps
    affine[:3, 3] = (12.5, -30.25, 7)
    return affine


def itk_affine(image):
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return FLIP @ affine


def itk_image(data, affine):
    sitk = pytest.importorskip("SimpleITK")
    image, lps = sitk.GetImageFromArray(data, isVector=data.ndim == 4), FLIP @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetDirection((lps[:3, :3] / spacing).ravel())
    image.SetOrigin(lps[:3, 3])
    return image


def assert_reads(path, data, affine=None, index=0, **options):
    """Assert that the whole volume and some blocks of it are as given. Return the volume."""
    volume = read_volume(path, index, **options)
    np.testing.assert_array_equal(volume.data, data)
    assert (volume.data.shape, volume.data.dtype) == (volume.header.shape, volume.header.dtype)
    if affine is not None:
        np.testing.assert_allclose(volume.affine, affine, rtol=1e-5, atol=1e-5 * min(volume.spacing))
    random = np.random.default_rng(1)
    with open_volume(path, index, **options) as source:
        for _ in range(4):
            box = tuple(slice(*sorted(random.choice(size + 1, 2, replace=False))) for size in data.shape)
            block = source.read(box)
            assert block.flags.c_contiguous and block.flags.writeable and block.dtype.isnative
            np.testing.assert_array_equal(block, volume.data[box])
    return volume


def assert_refused(path, words, *arguments, **options):
    with pytest.raises(InputError, match=words) as caught:
        read_volume(path, *arguments, **options)
    assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)
    return caught.value
