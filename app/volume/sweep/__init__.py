"""Volumes from the Ultrasound tab's sweeps."""
