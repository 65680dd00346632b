"""Clips: opening and saving them. Some formats are in `formats.array_files` and `formats.dicom`."""
