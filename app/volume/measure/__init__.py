"""Measuring on the slices."""
