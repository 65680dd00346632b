"""DICOM stills and cines."""

from echolume.formats.dicom.reader import open_clip

__all__ = ["open_clip"]
