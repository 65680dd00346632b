"""Figures and movies for papers and talks."""
