"""Recognising the files in which Echolume exports measurements."""

from pathlib import Path


def is_report(path: Path) -> bool:
    return False  # SKELETON
