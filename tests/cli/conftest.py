import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from echolume.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a line, or a list of arguments, in the test's folder. Give its status, and its errors or output."""
    monkeypatch.chdir(tmp_path)

    def run_line(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split() if isinstance(line, str) else list(map(str, line)))
        printed = capsys.readouterr()
        return stopped.value.code, printed.err or printed.out

    return run_line


@pytest.fixture
def mpiexec(tmp_path):
    pytest.importorskip("mpi4py")
    program = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if program is None:
        pytest.skip("needs mpiexec")
    open_mpi = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }

    def launch(ranks, *command, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_NUM_THREADS"}
        return subprocess.run(
            [program, "-n", str(ranks), *command],
            cwd=tmp_path,
            env=inherited | open_mpi | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    return launch
