import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(tool):
    workload = Path(__file__).with_name("sanitized_workload.py")
    # cuda-bindings asks the driver for functions that it may lack. A call of ours that fails raises.
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    command = ["compute-sanitizer", *options, sys.executable, workload]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert "workload finished" in outcome.stdout
    assert "0 errors" in outcome.stdout
