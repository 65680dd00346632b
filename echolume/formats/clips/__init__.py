"""Clips: the reader and the writer of each format. DICOM's are in `formats.dicom`."""
