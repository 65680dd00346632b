"""A few seconds of the soak."""

import re
import subprocess
import sys
from pathlib import Path

SOAK = Path(__file__).parents[3] / "benchmarks" / "soak.py"


def test_random_clicks_keys_and_drags_on_all_tabs_raise_nothing(qapp, backend):
    command = [sys.executable, SOAK, "4", "--seed", "7", "--backend", backend]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert int(re.search(r"actions +(\d+)", done.stdout)[1]) >= 5
