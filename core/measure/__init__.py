"""Measuring: lengths and areas, the statistics of regions, and likeness to a known truth."""

from echolume.measure.quality import psnr, ssim

__all__ = ["psnr", "ssim"]
