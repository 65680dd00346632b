"""Saving and batches in the window."""
