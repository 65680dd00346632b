"""Volumes from sweeps of ultrasound frames."""
