import csv

import numpy as np
import pytest

from echolume import UnfoldSettings
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.settings_file import load_unfold_settings, save_calibration
from support.spectrum_files import npes, peaked
from support.spectrum_samples import manifest, spectrum_sample

COUNTS = peaked({300: 4e4, 700: 2e4})


def rows(path="peaks.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def column(name):
    return [float(row[name]) for row in rows()]


@pytest.fixture(autouse=True)
def files(tmp_path):
    under = peaked({700: 1e5}, floor=100, seed=2)
    (tmp_path / "a.json").write_bytes(
        npes((COUNTS, (-1, 2), 100, under, (-1, 2), 500), (COUNTS, (-1, 2), 100))
    )
    np.savetxt(tmp_path / "bare.csv", COUNTS, "%d")
    np.savetxt(tmp_path / "flat.txt", peaked({}), "%d")


def test_no_option_is_needed(run, backend):
    assert run(f"unfold a.json -o peaks.csv --backend {backend}")[0] == 0
    assert column("energy_keV") == pytest.approx([600, 1400], abs=0.5)
    assert column("area") == pytest.approx([4e4, 2e4], rel=0.03)
    assert column("rate_cps") == pytest.approx([400, 200], rel=0.03)
    assert column("fwhm_keV") == pytest.approx([24, 24], rel=0.05)


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_every_sample_needs_no_option(run, row):
    assert run(f"unfold {spectrum_sample(row['file'])} -o peaks.csv")[0] == 0
    assert min(column("area")) > 0
    assert {peak["energy_keV"] == "" for peak in rows()} == {row["calibration"] == "none"}


def test_without_a_calibration_energies_are_empty_until_one_is_given(run):
    status, said = run("unfold bare.csv -o peaks.csv")
    assert (status, [row["energy_keV"] for row in rows()]) == (0, ["", ""])
    assert "--calibration" in said
    save_calibration(Calibration(channels=1024, energy=(10, 3)), "c.json")
    run("unfold bare.csv -o peaks.csv --calibration c.json")
    assert column("energy_keV") == pytest.approx([910, 2110], abs=1)


@pytest.mark.parametrize(
    ("flags", "areas"),
    [
        ("--record sum", [8e4, 4e4]),
        ("--record 2", [1e5]),
        ("--background own", [4e4]),
        ("--background bare.csv --background-scale 0.5", [2e4, 1e4]),
        ("--energies 1000 1800", [2e4]),
        ("--channels 100 500 --fwhm 12", [4e4]),
        ("--response r.npy", [4e4, 2e4]),
    ],
)
def test_flags_choose_what_is_unfolded(run, flags, areas):
    response = np.exp(-2.7726 * ((np.arange(1024)[:, None] - np.arange(1024)) / 12) ** 2)
    np.save("r.npy", response / response.sum(axis=0))
    assert run(f"unfold a.json -o peaks.csv {flags}")[0] == 0
    assert column("area") == pytest.approx(areas, rel=0.04)


def test_curves_add_up(run):
    for _ in range(2):  # Its own outputs may be replaced.
        assert run("unfold a.json -o peaks.csv --curves curves.csv --channels 100 900")[0] == 0
    curves = rows("curves.csv")
    total = {name: sum(float(row[name]) for row in curves[100:901]) for name in list(curves[0])[3:8]}
    assert total["unfolded"] + total["continuum"] == pytest.approx(total["counts"], rel=0.005)
    assert curves[99]["refolded"] == ""


def test_saved_settings_give_the_same_peaks(run):
    run("unfold a.json -o first.csv --fwhm 13 --significance 9 --no-accelerate --save-settings s.json")
    run("unfold a.json -o peaks.csv --settings s.json")
    assert rows() == rows("first.csv")
    assert load_unfold_settings("s.json") == (UnfoldSettings(significance=9, accelerate=False), "13")


def test_one_bad_file_is_reported_and_the_rest_are_done(run):
    status, said = run("unfold missing.spe flat.txt bare.csv a.json -o peaks.csv --curves curves.csv")
    assert status == 2
    assert "missing.spe: No such file" in said
    assert (
        "flat.txt: no peak stands out, so the peaks' width cannot be estimated; give it with --fwhm" in said
    )
    assert [row["file"] for row in rows()] == ["bare.csv"] * 2 + ["a.json"] * 2


def test_a_files_name_stays_text(run, tmp_path):
    (tmp_path / "a.json").rename(tmp_path / "=1+1")
    run("unfold =1+1 -o peaks.csv")
    assert rows()[0]["file"] == "'=1+1"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bare.csv -o ./bare.csv", "it is an input"),
        ("a.json -o bare.csv", "it holds a spectrum"),
        ("a.json -o peaks.spe", "must end in .csv"),
        ("a.json -o p.csv --curves p.csv", "different names"),
        ("a.json -o p.csv --record 7", "a.json: it has no record 7"),
        ("a.json -o p.csv --fwhm wide", "'wide' is not a width"),
        ("bare.csv -o p.csv --fwhm 7%", "needs an energy calibration"),
        ("bare.csv -o p.csv --energies 1 9", "give the range in channels"),
        ("a.json -o p.csv --background bare.csv", "--background-scale"),
        ("bare.csv -o p.csv --background own --curves c.csv", "no background record"),
        ("a.json -o p.csv --iterations 0", "iterations must be"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, said = run(f"unfold {line}")
    assert (status, said.count("\n")) == (2, 1)
    assert message in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
