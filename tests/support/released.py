"""Each release has a folder, with its names and flags in `surface.json` and with files that it wrote."""

from pathlib import Path

RELEASES = Path(__file__).parents[1] / "released"
FIRST_RELEASE = RELEASES / "d28f76d"
