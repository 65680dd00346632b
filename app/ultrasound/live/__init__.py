"""Scanners and capture cards in the window."""
