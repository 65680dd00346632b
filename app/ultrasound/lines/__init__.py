"""RF, IQ and pre-scan lines, shown as B-mode."""
