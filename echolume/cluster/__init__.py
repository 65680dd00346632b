"""Smoothing one volume on many MPI ranks."""
