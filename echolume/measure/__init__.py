"""Measuring: sizes, times and velocities, the statistics of regions, and similarity to a known truth."""

from echolume.measure.over_time import TimeCurve, m_mode, time_curve, write_curve_csv
from echolume.measure.phantom import speckle_phantom
from echolume.measure.quality import psnr, ssim
from echolume.measure.quantity import Quantity, quantities
from echolume.measure.report import read_measurements, write_report
from echolume.measure.reported import ReportedClip
from echolume.measure.scale import Calibration, Scale, Size, scale_of, size_of
from echolume.measure.shapes import (
    SHAPES,
    Angle,
    Annotation,
    Area,
    Arrow,
    Distance,
    Ellipse,
    Envelope,
    Marker,
    Polygon,
    Shape,
    Text,
    line_profile,
)
from echolume.measure.statistics import Statistics, cnr, gcnr, histograms, region_statistics
from echolume.measure.table import write_csv
from echolume.measure.worksheet import Measurement, Worksheet

__all__ = [
    "SHAPES",
    "Angle",
    "Annotation",
    "Area",
    "Arrow",
    "Calibration",
    "Distance",
    "Ellipse",
    "Envelope",
    "Marker",
    "Measurement",
    "Polygon",
    "Quantity",
    "ReportedClip",
    "Scale",
    "Shape",
    "Size",
    "Statistics",
    "Text",
    "TimeCurve",
    "Worksheet",
    "cnr",
    "gcnr",
    "histograms",
    "line_profile",
    "m_mode",
    "psnr",
    "quantities",
    "read_measurements",
    "region_statistics",
    "scale_of",
    "size_of",
    "speckle_phantom",
    "ssim",
    "time_curve",
    "write_csv",
    "write_curve_csv",
    "write_report",
]
