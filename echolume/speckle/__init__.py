"""Speckle reduction by semi-implicit nonlinear diffusion."""
