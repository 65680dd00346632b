import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from echolume.errors import InputError
from echolume.formats.segmentation import Segment
from echolume.formats.volume import Volume
from echolume.segmentation.statistics import segment_statistics, write_statistics
from echolume.segmentation.surface import segment_surface
from support.masks import ball, segmented, two_blocks


def test_the_figures_are_simpleitks():
    sitk = pytest.importorskip("SimpleITK")
    values = np.random.default_rng(0).normal(1e4, 3, (9, 11, 13)).astype("f4")
    affine = np.diag([0.5, 0.7, 2, 1]) + np.eye(4, k=3) * 20
    volume = Volume.from_array(values, affine=affine)
    segmentation = two_blocks(volume.header)
    images = [sitk.GetImageFromArray(array) for array in (segmentation.labels, values)]
    for image in images:
        image.SetSpacing((0.5, 0.7, 2))
        image.SetOrigin((20, 0, 0))
    itk = sitk.LabelIntensityStatisticsImageFilter()
    itk.Execute(*images)
    *filled, empty = segment_statistics(segmentation, volume)
    for one in filled:
        label = one.segment.label
        assert one.voxels == itk.GetNumberOfPixels(label)
        assert one.millilitres * 1000 == pytest.approx(itk.GetPhysicalSize(label))
        assert one.centroid == pytest.approx(itk.GetCentroid(label))
        assert (one.minimum, one.maximum) == (itk.GetMinimum(label), itk.GetMaximum(label))
        assert one.mean == pytest.approx(itk.GetMean(label))
        assert one.sd == pytest.approx(itk.GetStandardDeviation(label), rel=1e-4)
        assert one.median == np.median(values[segmentation.labels == label].astype(float))
    assert (empty.voxels, empty.millilitres) == (0, 0) and math.isnan(empty.mean + empty.area)


def test_a_balls_area_and_diameter():
    spacing = (1, 0.4, 0.5)
    segmentation = segmented(ball(10, spacing), spacing=spacing)
    (one,) = segment_statistics(segmentation, segmentation.labels)
    assert (one.millilitres, one.area) == pytest.approx((4.18879, 1256.64), rel=0.01)
    assert one.diameter == pytest.approx(20, abs=0.5)
    (quick,) = segment_statistics(segmentation, segmentation.labels, surface=False)
    assert quick.millilitres == one.millilitres and math.isnan(quick.area)


@pytest.mark.parametrize("seed", range(4))
def test_the_diameter_is_the_longest_of_all_pairs(seed):
    mask = np.random.default_rng(seed).random((1 + 3 * seed, 9, 12)) < 0.1
    segmentation = segmented(mask, spacing=(1, 3, 0.4))
    longest = pdist(segment_surface(segmentation).vertices).max()
    assert segment_statistics(segmentation, mask)[0].diameter == pytest.approx(longest)


def test_values_that_are_not_finite_are_left_out_and_counted():
    values = np.array([[[1, np.nan, 4, np.inf, np.nan, 9]]])
    before = values.copy()
    one, other = segment_statistics(segmented([[[1, 1, 1, 1, 2, 0]]]), values)
    assert (one.voxels, one.missing, one.mean, one.median, one.maximum) == (4, 2, 2.5, 2.5, 4)
    assert (other.voxels, other.missing) == (1, 1) and math.isnan(other.median)
    np.testing.assert_array_equal(values, before)


def test_the_table_keeps_text_and_gives_no_millilitres_without_a_scale(tmp_path):
    segmentation = replace(segmented(np.ones((2, 2, 2))), segments=(Segment(1, '=1+1,"a"\nb', "#000000"),))
    table = segment_statistics(segmentation, np.full((2, 2, 2), 255, "u1"))
    write_statistics(tmp_path / "a.csv", table, segmentation.header)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["segment"], row["volume_ml"], row["length_unit"]) == ('\'=1+1,"a"\nb', "", "voxel")
    assert (row["voxels"], row["median"], row["centroid_s"]) == ("8", "255.0", "0.5")
    with pytest.raises(InputError, match="the segments' shape"):
        segment_statistics(segmentation, np.zeros((2, 2, 3)))
