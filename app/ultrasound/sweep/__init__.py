"""Sending a sweep to the Volume tab."""
