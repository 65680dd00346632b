"""Widgets that any tab can use."""
