"""The manual's screenshots. Each `draw_` function drives a new window with the tests' drivers."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))
