import shutil
import sys

import pytest

from support.commands import LIBRARIES, ODD_NAMES, RUNS, arguments, save_inputs
from support.outputs import tree


@pytest.mark.parametrize("odd", ODD_NAMES, ids=ascii)
@pytest.mark.parametrize(("output", "line"), RUNS, ids=[output for output, _ in RUNS])
def test_every_command_reads_and_writes_under_odd_names(run, tmp_path, output, line, odd):
    pytest.importorskip(LIBRARIES.get(output, "numpy"))
    for prefix in ("", odd):
        save_inputs(tmp_path, prefix)
        status, message = run(arguments(line, f"{prefix}out/{prefix}{output}", prefix))
        assert status == 0, message
    assert tree(tmp_path / f"{odd}out") == [odd + name for name in tree(tmp_path / "out")]
    if not output.endswith((".dcm", ".mat", ".npz", "peaks.csv")):  # These hold a date, or the input's name.
        for name in tree(tmp_path / "out"):
            assert (tmp_path / f"{odd}out" / f"{odd}{name}").read_bytes() == (
                tmp_path / "out" / name
            ).read_bytes()


@pytest.mark.parametrize("odd", ODD_NAMES, ids=ascii)
def test_a_batch_under_odd_names_is_resumed(run, tmp_path, odd):
    save_inputs(tmp_path)
    (tmp_path / odd).mkdir()
    shutil.copy("frames.npy", tmp_path / odd / f"{odd}.npy")
    command = ["despeckle", "-o", f"{odd} out/", "--preset", "classic", "--resume", "--", odd]
    assert run(command)[0] == 0
    status, message = run(command)
    assert (status, "skipped" in message, tree(tmp_path / f"{odd} out")) == (0, True, [f"{odd}.tif"])


def test_a_name_is_shown_as_it_is_spelt_but_for_a_terminals_codes(run):
    name = "نامه\u200cها\u3000超音波"
    assert name in run(["unfold", name, "-o", "peaks.csv"])[1]
    if sys.platform != "win32":
        assert r"a\x1b[2J\nb" in run(["unfold", "a\x1b[2J\nb", "-o", "peaks.csv"])[1]


@pytest.mark.parametrize("command", ["", "open", "despeckle", "smooth", "unfold", "reconstruct", "doctor"])
def test_the_help_gives_no_value_to_a_flag_that_takes_none(run, command):
    status, text = run(f"{command} --help")
    assert status == 0 and "--help" in text and "bool" not in text.lower()
