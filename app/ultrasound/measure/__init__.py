"""Measuring in the window."""
