"""The `run` script."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(os.name != "posix", reason="./run is for Linux and macOS")
@pytest.mark.parametrize(
    ("driver", "card", "arguments", "installed"),
    [
        ("13.0", "9.0", ["a file.dcm"], ".[cuda13]"),
        ("13.0", "6.1", [], ".[cuda12]"),
        ("12.4", "8.6", ["test"], ".[cuda12,dev]"),
        ("11.8", "8.6", [], "."),
        (None, None, ["test"], ".[dev]"),
    ],
)
def test_run_installs_the_extra_that_suits_the_driver_once(tmp_path, driver, card, arguments, installed):
    programs = tmp_path / ".venv" / "bin"
    programs.mkdir(parents=True)
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "cpu", tmp_path / "cpu", ignore=shutil.ignore_patterns("__pycache__"))
    answer = f'[ $# = 0 ] && echo "| Driver Version: 580.1  CUDA Version: {driver} |" || echo {card}'
    mocks = {
        "python": 'echo "$*" >>log',
        "echolume": 'echo "started with $# [$*]" >>log',
        "nvidia-smi": answer if driver else "exit 9",
        "dpkg-query": "echo install ok installed",
    }
    for name, body in mocks.items():
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    for _ in range(2):
        subprocess.run(["./run", *arguments], cwd=tmp_path, env=environment, check=True)
    log = (tmp_path / "log").read_text().splitlines()
    assert [line.split()[-1] for line in log if "pip install" in line] == [installed]
    assert log[-1] == (
        "-m pytest" if arguments == ["test"] else f"started with {len(arguments)} [{''.join(arguments)}]"
    )
