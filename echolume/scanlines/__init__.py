"""B-mode pictures from RF, IQ and pre-scan lines."""
