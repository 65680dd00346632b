"""Segments in files."""
