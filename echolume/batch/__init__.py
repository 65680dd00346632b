"""Filtering clips into files, one or many."""
