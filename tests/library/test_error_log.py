import numpy as np
import pytest

import echolume
from echolume.error_log import LOG_BYTES, log_exception, log_path
from support.scanner import room_for

NAME = "Müller^Jürgen"


def read_chart(folder):
    try:
        (folder / f"{NAME}.dcm").read_bytes()
    except OSError as error:
        error.add_note(NAME)
        raise ExceptionGroup(NAME, [KeyError(NAME)]) from error


def caught(function, *arguments):
    with pytest.raises(Exception) as raised:
        function(*arguments)
    return raised.value


def test_the_log_has_kinds_places_and_versions_and_nothing_of_the_data(tmp_path):
    text = log_exception(caught(read_chart, tmp_path)).read_text("utf-8")
    for kind in (
        "\nbuiltins.ExceptionGroup",
        "caused by builtins.FileNotFoundError",
        "holding builtins.KeyError",
    ):
        assert kind in text
    assert f"{__name__}, line {read_chart.__code__.co_firstlineno + 2}, in read_chart" in text
    assert f"echolume {echolume.__version__}, numpy {np.__version__}" in text
    for private in ("ller", "rgen", ".dcm", tmp_path.name, "/", "\\"):
        assert private not in text


def test_the_log_stays_small_and_keeps_the_newest(tmp_path):
    error = caught(read_chart, tmp_path)
    for _ in range(3 * LOG_BYTES // log_exception(error).stat().st_size):
        log_exception(error)
    path = log_exception(ZeroDivisionError())
    assert "ZeroDivisionError" in path.read_text("utf-8")
    assert [file.stat().st_size <= LOG_BYTES for file in path.parent.iterdir()] == [True, True]


def test_a_chain_that_loops_or_recurses_deeply_is_cut_short():
    def dive():
        dive()

    first, second = caught(dive), ValueError()
    first.__cause__, second.__cause__ = second, first
    assert len(log_exception(first).read_text("utf-8").splitlines()) < 50


def test_a_log_that_cannot_be_written_raises_nothing(tmp_path, monkeypatch):
    with room_for(10):
        outcome = log_exception(ValueError())
    assert outcome is None
    (tmp_path / "file").touch()
    monkeypatch.setenv("ECHOLUME_LOG_DIR", str(tmp_path / "file" / "logs"))
    assert log_exception(ValueError()) is None


def test_by_default_it_is_in_the_users_log_folder(monkeypatch):
    platformdirs = pytest.importorskip("platformdirs")
    monkeypatch.delenv("ECHOLUME_LOG_DIR")
    assert log_path().parent == platformdirs.user_log_path("Echolume", appauthor=False)
