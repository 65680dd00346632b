"""Segments in the 3D view."""
