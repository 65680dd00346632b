"""Gamma spectra: a module per format."""
