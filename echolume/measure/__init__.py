"""Measuring: lengths and areas, the statistics of regions, and similarity to a known truth."""

from echolume.measure.phantom import speckle_phantom
from echolume.measure.quality import psnr, ssim
from echolume.measure.scale import Calibration, Scale, Size, scale_of, size_of
from echolume.measure.shapes import Area, Distance, Ellipse, Polygon, Shape, line_profile
from echolume.measure.statistics import Statistics, cnr, gcnr, histograms, region_statistics
from echolume.measure.table import write_csv
from echolume.measure.worksheet import Measurement, Worksheet

__all__ = [
    "Area",
    "Calibration",
    "Distance",
    "Ellipse",
    "Measurement",
    "Polygon",
    "Scale",
    "Shape",
    "Size",
    "Statistics",
    "Worksheet",
    "cnr",
    "gcnr",
    "histograms",
    "line_profile",
    "psnr",
    "region_statistics",
    "scale_of",
    "size_of",
    "speckle_phantom",
    "ssim",
    "write_csv",
]
