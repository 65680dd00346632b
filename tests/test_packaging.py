"""The `run` script, the dependencies, and the advice on CUDA."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from echolume.cli import doctor
from echolume.gpu import driver as nvidia
from echolume.gpu.device import GpuStatus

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
    kernels = Path("echolume", "cpu")
    shutil.copytree(ROOT / kernels, tmp_path / kernels, ignore=shutil.ignore_patterns("__pycache__"))
    answer = f'[ $# = 0 ] && echo "| Driver Version: 580.1  CUDA Version: {driver} |" || echo {card}'
    mocks = {
        "python": 'echo "$*" >>log',
        "echolume": 'echo "started with $# [$*]" >>log',
        "nvidia-smi": answer if driver else "exit 9",
        "dpkg-query": "echo install ok installed",
        "Xvfb": "exit 9",
        "nproc": "echo 2",
    }
    for name, body in mocks.items():
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    for _ in range(2):
        subprocess.run(["./run", *arguments], cwd=tmp_path, env=environment, check=True)
    log = (tmp_path / "log").read_text().splitlines()
    assert [line.split()[-1] for line in log if "pip install" in line] == [installed]
    started = f"started with {len(arguments)} [{''.join(arguments)}]"
    assert log[-1] == ("-m pytest -n 3 --dist worksteal" if arguments == ["test"] else started)


@pytest.mark.parametrize(
    ("version", "cards", "installed", "said", "unsaid"),
    [
        ("Version: 13.0", "9.0", [], '".[cuda13]"', "cuda12"),
        ("UMD Version: 13.3", "12.0", [], '".[cuda13]"', "cuda12"),
        ("Version: 14.0", "7.5", [], '".[cuda13]"', "cuda12"),
        ("Version: 13.0", "[N/A]", [], '".[cuda13]"', "cuda12"),
        ("Version: 13.0", "6.1", [], '".[cuda12]"', "cuda13"),
        ("Version: 13.0", "12.0\n7.0", [], '".[cuda12]"', "cuda13"),
        ("Version: 12.4", "8.6", [], '".[cuda12]"', "cuda13"),
        (
            "Version: 13.0",
            "6.1",
            ["13"],
            'uninstall cupy-cuda13x`, and then `pip install ".[cuda12]"',
            "[cuda13]",
        ),
        ("Version: 13.0", "8.6", ["12", "13"], "uninstall cupy-cuda12x cupy-cuda13x`", "[cuda12]"),
        ("Version: 13.0", "6.1", ["12"], "suits this card", "uninstall"),
        ("Version: 11.8", "8.6", [], "12 is needed", "pip"),
        ("", "", [], "no NVIDIA driver", "pip"),
    ],
)
def test_doctor_names_the_same_extra(monkeypatch, version, cards, installed, said, unsaid):
    monkeypatch.setattr(nvidia, "_nvidia_smi", lambda *query: cards if query else f"| CUDA {version} |")
    monkeypatch.setattr(nvidia, "_is_installed", lambda name: name[-3:-1] in installed)
    monkeypatch.setattr(doctor, "probe_gpu", lambda: GpuStatus(problem="It does not start."))
    remedy = next(found.remedy for found in doctor._findings() if found.subject == "Filter (cuda)")
    assert said in remedy and unsaid not in remedy


@pytest.mark.parametrize(
    ("system", "machine", "name", "version", "allowed"),
    [
        ("linux", "x86_64", "av", "17.0.1", False),
        ("win32", "AMD64", "pydicom", "3.0.0", False),
        ("darwin", "x86_64", "numba", "0.62.1", True),
        ("darwin", "x86_64", "numba", "0.63", False),
        ("darwin", "arm64", "numba", "0.63", True),
        ("linux", "x86_64", "numba", "0.63", True),
        ("win32", "AMD64", "SandiaSpecUtils", "0.0.11", True),
        ("darwin", "arm64", "SandiaSpecUtils", "0.0.11", True),
        ("win32", "ARM64", "SandiaSpecUtils", "0.0.11", False),
        ("linux", "aarch64", "SandiaSpecUtils", "0.0.11", False),
    ],
)
def test_pip_takes_only_what_works_on_a_system(system, machine, name, version, allowed):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    place = {"sys_platform": system, "platform_machine": machine}
    ranges = [
        needed.specifier
        for needed in map(Requirement, project["dependencies"])
        if needed.name == name and (needed.marker is None or needed.marker.evaluate(place))
    ]
    assert (bool(ranges) and all(version in versions for versions in ranges)) == allowed
