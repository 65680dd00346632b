"""Lengths, areas and image statistics."""
