"""Unfolding gamma spectra, and calibrating them."""
