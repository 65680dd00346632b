"""Columns of wavelengths and times in dictionaries, signals and RF lines."""

import numpy as np
import pytest
from scipy.signal import gausspulse

from echolume import InputError
from echolume.formats import read_response
from echolume.formats.matrices.arrays import read_arrays
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.problems import problem_from
from echolume.reconstruction.rf_lines import lines_from, pulse_from, rate_notices
from echolume.reconstruction.settings import EchoSettings

ATOMS = np.random.default_rng(0).random((20, 3))
SIGNAL = ATOMS @ [[0], [2], [0]]
NM = 400 + 10.0 * np.arange(20)
SECONDS = np.arange(500) / 62.5e6
LINE = gausspulse(SECONDS - 4e-6, 5e6, 0.6)


@pytest.fixture
def saved(tmp_path):
    def save(name, heading, *columns):
        rows = np.column_stack(columns)
        np.savetxt(tmp_path / name, rows, delimiter=",", header=heading, comments="", encoding="utf-8")
        return read_arrays(tmp_path / name)

    return save


def assert_clean(problem):
    np.testing.assert_array_equal(problem.dictionary, ATOMS)
    np.testing.assert_array_equal(problem.signals, SIGNAL)


@pytest.mark.parametrize(
    "name",
    ["wavelength_nm", "Wavelength (µm)", "WaveNumber [cm-1]", "λ/nm", "freq_MHz", "time_s", "t", "m/z", "nm"],
)
@pytest.mark.parametrize("axis", [NM, 1e7 / NM], ids=["rising", "falling"])
def test_a_named_axis_is_no_atom_and_no_signal(saved, name, axis):
    dictionary = saved("d.csv", f"{name},a,b,c", axis, ATOMS)
    for signals in (saved("y.csv", f"y,{name}", SIGNAL, axis), saved("y.csv", "", SIGNAL)):
        problem = problem_from(dictionary, signals)
        assert_clean(problem)
        assert name in problem.notices[0].replace("μ", "µ")


@pytest.mark.parametrize("headings", [("", ""), ("Länge,a,b,c", "Länge,y"), ("wavelength,a,b,c", "")])
def test_an_axis_of_any_name_is_found_if_it_is_in_both_files(saved, headings):
    assert_clean(
        problem_from(saved("d.csv", headings[0], NM, ATOMS), saved("y.csv", headings[1], NM, SIGNAL))
    )


def test_an_axis_of_any_name_may_come_last(saved):
    assert_clean(problem_from(saved("d.csv", "a,b,c,age", ATOMS, NM), saved("y.csv", "y,age", SIGNAL, NM)))


@pytest.mark.parametrize(
    ("heading", "atoms"),
    [
        ("a,b,c,d,e,f", np.exp(-np.outer(np.linspace(0, 1, 20), np.arange(2, 8)))),
        ("", np.cos(np.pi * np.outer(np.arange(20) + 0.5, np.arange(6)) / 20)),
        ("energy,time,c", np.eye(20)[:, 3:6]),
    ],
    ids=["decays", "cosines", "spikes"],
)
def test_atoms_stay_even_as_their_own_signals(saved, heading, atoms):
    problem = problem_from(saved("d.csv", heading, atoms), saved("y.csv", heading, atoms))
    assert problem.dictionary.shape == problem.signals.shape == atoms.shape and not problem.notices


@pytest.mark.parametrize("name", ["Frequency response", "Channel 2", "ramp", ""])
def test_an_atom_that_only_resembles_an_axis_is_kept_with_a_notice(saved, name):
    problem = problem_from(saved("d.csv", name and f"{name},a,b,c", NM, ATOMS), saved("y.csv", "", SIGNAL))
    assert problem.dictionary.shape == (20, 4) and "Atom 0 steps evenly" in problem.notices[0]


def test_rows_are_paired_by_their_axes(saved):
    dictionary, order = saved("d.csv", "wavelength_nm,a,b,c", NM, ATOMS), SIGNAL[:, 0].argsort()
    assert_clean(problem_from(dictionary, saved("y.csv", "wavelength_um,y", NM[order] / 1e3, SIGNAL[order])))
    other = problem_from(dictionary, saved("y.csv", "wavelength_nm,y", NM + 50, SIGNAL))
    assert "(400 to 590) and of the signals (450 to 640)" in other.notices[-1]


def test_a_response_is_put_in_the_order_of_its_energies(saved):
    path = saved("r.csv", "Calibrated energy (keV),a,b,c", NM[::-1], ATOMS[::-1]).path
    np.testing.assert_array_equal(read_response(path), ATOMS)


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("time_s,rf", SECONDS),
        ("Time (µs),Amplitude", (SECONDS * 1e6).round(2)),
        ("Time (microsec) from trigger,rf", SECONDS * 1e6),
        ("t [ns],v", SECONDS * 1e9),
        ("TimeMs,CH1", SECONDS * 1e3),
        ("Time,Channel A\n(us),(mV)", SECONDS * 1e6),
        ("time,rf\nus,mV", SECONDS * 1e6),
        ("TIME,CH1", SECONDS),
        ("", SECONDS),
    ],
)
def test_the_times_beside_a_line_give_its_sampling_rate(saved, heading, times):
    lines = lines_from(saved("rf.csv", heading, times, LINE))
    assert lines.rate == pytest.approx(62.5, rel=1e-4) and np.array_equal(lines.values[:, 0], LINE)


def test_the_times_may_be_an_array_of_their_own_or_run_backwards(saved, tmp_path):
    np.savez(tmp_path / "rf.npz", t=SECONDS, echo=LINE)
    for arrays in (read_arrays(tmp_path / "rf.npz"), saved("rf.csv", "rf,time_s", LINE[::-1], SECONDS[::-1])):
        lines = lines_from(arrays)
        ((places, amplitudes),) = find_echoes(lines, EchoSettings(frequency=5, bandwidth=0.6)).reflectors
        assert places[amplitudes.argmax()] / lines.rate == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(
    ("heading", "times", "rate", "notice"),
    [
        ("time_s,rf", SECONDS + 1.6e-8 * (SECONDS > 4e-6), None, "not step evenly"),
        ("time,rf", SECONDS * 1e6, None, "no unit"),
        ("time_s,rf", SECONDS + 2e-5, 62.5, "start at 20 µs"),
    ],
)
def test_ambiguous_times_get_a_notice(saved, heading, times, rate, notice):
    lines = lines_from(saved("rf.csv", heading, times, LINE))
    assert lines.rate == rate and notice in lines.notices[-1]


def test_another_rate_than_the_files_is_not_used_silently(saved):
    lines = lines_from(saved("rf.csv", "time_s,rf", SECONDS, LINE))
    assert "62.5 MHz" in rate_notices(lines, 40)[0] and not rate_notices(lines, 62.5)
    pulse = pulse_from(saved("pulse.csv", "time_s,pulse", SECONDS / 2, LINE))
    with pytest.raises(InputError, match="pulse is sampled at 125 MHz"):
        find_echoes(lines, EchoSettings(), pulse)


def test_an_axis_alone_or_with_a_gap_is_refused(saved):
    with pytest.raises(InputError, match="no column of numbers beside its axis"):
        saved("y.csv", "wavelength_nm", NM)
    with pytest.raises(InputError, match="the lines are missing"):
        lines_from(saved("rf.csv", "", SECONDS))
    with pytest.raises(InputError, match="line 21 has no finite number in column 1"):
        saved("y.csv", "wavelength_nm,y", np.r_[NM[:-1], np.nan], SIGNAL)
