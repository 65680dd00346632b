"""The OMP tab."""
