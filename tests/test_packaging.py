"""The wheel, the `run` script and the manual's examples."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ["app", "cli", "core", "cpu", "formats", "gl_interop", "gpu", "resources"]


def test_the_wheel_holds_the_whole_tree(tmp_path):
    """A subpackage that pyproject.toml omits works when editable, and is missing from the wheel."""
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    sources = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()]
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if name.startswith("echolume/")}
    assert packed == {f"echolume/{name.removeprefix('core/')}" for name in sources}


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


def test_the_manuals_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    examples = [
        re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL) for page in pages
    ]
    assert any(examples)
    for blocks in examples:
        exec("\n".join(blocks), {})
