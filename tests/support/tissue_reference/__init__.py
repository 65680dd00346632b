"""The tissue analysis in plain NumPy and SciPy, on whole frames: slow, and what the library must equal."""
