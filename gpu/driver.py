"""Which of Echolume's extras suits the NVIDIA driver and its cards. `./run` follows the same rule."""

import re
import subprocess
from importlib import metadata

_OLDEST_FOR_CUDA_13 = 7.5  # Turing's compute capability.
_TIMEOUT_SECONDS = 30


def installation_advice() -> str:
    """What to install, for a machine on which CUDA does not work."""
    offered = re.search(r"CUDA [A-Z ]*Version: *(\d+)", _nvidia_smi())
    if offered is None:
        return (
            "nvidia-smi finds no NVIDIA driver. With an NVIDIA card, install its driver and run this again."
        )
    if int(offered[1]) < 12:
        return f"The NVIDIA driver offers CUDA {offered[1]}, and 12 is needed. Install a newer driver."
    capabilities = re.findall(
        r"(?m)^\d+\.\d+", _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader")
    )
    if any(float(capability) < _OLDEST_FOR_CUDA_13 for capability in capabilities):
        version, reason = 12, "CUDA 13 has dropped cards before Turing, such as the GTX 10 series"
    else:
        version, reason = min(int(offered[1]), 13), f"The driver offers CUDA {offered[1]}"
    install = f'`pip install ".[cuda{version}]"` in Echolume\'s folder'
    installed = [name for name in ("cupy-cuda12x", "cupy-cuda13x") if _is_installed(name)]
    if installed == [f"cupy-cuda{version}x"]:
        return f"The installed CuPy suits this card. Update the driver, or repeat {install}."
    if installed:  # The two packages share their files.
        return f"{reason}, so run `pip uninstall {' '.join(installed)}`, and then {install}."
    return f"{reason}, so run {install}."


def _nvidia_smi(*arguments: str) -> str:
    try:
        return subprocess.run(
            ["nvidia-smi", *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))
