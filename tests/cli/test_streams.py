"""A command does its work even if its text cannot be printed."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from echolume.cli.main import application, main
from support.commands import RUNS, arguments, save_inputs
from support.frames import stack
from support.outputs import tree

ONE_RUN_EACH = {line.split()[0]: (output, line) for output, line in RUNS if output.endswith((".npy", ".csv"))}
ENCODINGS = ["cp1252", "cp437", "ascii"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_inputs(tmp_path)


def status_of(words):
    with pytest.raises(SystemExit) as stopped:
        main(words)
    return stopped.value.code


@contextlib.contextmanager
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", buffering=1) as pipe:
        yield pipe


def printed_in(encoding, words):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        status = status_of(words)
    return status, stream.buffer.getvalue().decode(encoding)


def test_a_batch_continues_after_its_pipe_closes():
    Path("in").mkdir()
    Path("in/0.dcm").touch()
    names = [f"{number}.npy" for number in range(1, 10)]
    for name in names:
        np.save(f"in/{name}", stack(2))
    command = [sys.executable, "-m", "echolume", "despeckle", "in", "-o", "out", "--format", "npy"]
    with closed_pipe() as pipe:
        done = subprocess.run([*command, "--preset", "classic"], stdout=pipe, stderr=pipe, check=False)
    assert (done.returncode, tree(Path("out"))) == (2, names)


@pytest.mark.parametrize("start", [closed_pipe, contextlib.nullcontext], ids=["pipe", "none"])
@pytest.mark.parametrize("command", ONE_RUN_EACH)
def test_every_command_succeeds_with_nowhere_to_print(command, start):
    output, line = ONE_RUN_EACH[command]
    with (
        start() as out,
        start() as errors,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
    ):
        assert status_of(arguments(line, output)) == 0
    assert Path(output).exists()


@pytest.mark.skipif(not Path("/dev/full").exists() or os.name != "posix", reason="needs /dev/full")
def test_a_log_that_fills_its_disk_is_reported_once(capsys):
    with Path("/dev/full").open("w") as full, contextlib.redirect_stdout(full):
        assert status_of(["despeckle", "frame.npy", "frames.npy", "-o", "out", "--preset", "classic"]) == 0
    assert capsys.readouterr().err.count("the printed output cannot be written") == 1
    assert len(tree(Path("out"))) == 2


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("command", ["", *get_command(application).commands])
def test_help_prints_in_any_encoding(command, encoding):
    status, text = printed_in(encoding, [*command.split(), "--help"])
    assert status == 0 and "Usage" in text


def test_signs_that_the_encoding_lacks_are_spelt_out():
    assert printed_in("cp1252", ["open", "−6σ.dcm"])[1].startswith("echolume: -6sigma.dcm")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("command", ONE_RUN_EACH)
def test_a_name_that_the_encoding_lacks_is_escaped(command, encoding):
    output, line = ONE_RUN_EACH[command]
    status, text = printed_in(encoding, arguments(line, f"Łódź{output}"))
    assert status == 0 and "\\u0141" in text and Path(f"Łódź{output}").exists()


def test_on_windows_the_command_expands_wildcards(monkeypatch):
    Path("ward [1]").mkdir()
    for name in ("b.npy", "a.npy", "c.txt"):
        Path("ward [1]", name).touch()
    given = []
    monkeypatch.setattr("echolume.cli.main.application", lambda words, **_: given.extend(words))
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit):
        main(["despeckle", "ward [1]/*.npy", "*.dcm", "-o", "out"])
    assert [Path(word).name for word in given] == ["despeckle", "a.npy", "b.npy", "*.dcm", "-o", "out"]
