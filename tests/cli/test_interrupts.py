"""Commands in a real process, whose compiler never finishes."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from echolume.compiling import NOTICE
from support import commands

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")

PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
from support.held_compiler import hold_for_ever
from echolume.cli.main import main
hold_for_ever()
main()
"""


@pytest.mark.parametrize(
    ("output", "line"),
    [("clip.tif", "despeckle frames.npy --preset classic"), ("signal.csv", "reconstruct problem.npz")],
)
def test_a_terminal_is_told_and_ctrl_c_leaves_at_once(tmp_path, output, line):
    folder = tmp_path / "work"
    folder.mkdir()
    commands.save_inputs(folder)
    inputs = set(folder.iterdir())
    variables = {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "PYTHONPATH": os.pathsep.join([str(Path(commands.__file__).parents[1]), *sys.path]),
        "TERM": "xterm",
    }
    screen, terminal = os.openpty()
    command = [sys.executable, "-c", PROGRAM, *commands.arguments(line, output)]
    with contextlib.ExitStack() as cleanup:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stderr=terminal)
        cleanup.callback(os.close, screen)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        os.close(terminal)
        shown = b""
        while NOTICE.encode() not in shown:
            assert select.select([screen], [], [], 120)[0], shown
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # The end of a pseudo-terminal.
            while select.select([screen], [], [], 60)[0] and (more := os.read(screen, 4096)):
                shown += more
        assert process.wait(60) == 130
    assert set(folder.iterdir()) == inputs
    assert b"Traceback" not in shown
    assert b"\x1b[2K" in shown.rpartition(NOTICE.encode())[2]  # The line is erased.
