"""DICOM: headers and pixel data, and reading and writing stills and cines."""
