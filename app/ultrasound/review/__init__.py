"""Checking de-identified pictures before they are written."""
