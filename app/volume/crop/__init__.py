"""Cropping."""
