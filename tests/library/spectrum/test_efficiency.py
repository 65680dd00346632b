import json
from datetime import datetime

import numpy as np
import pytest

from echolume import Efficiency, EfficiencyPoint, InputError, KnownSource, load_efficiency, save_efficiency
from echolume.spectrum.known_source import activity_text
from support.known_sources import true_efficiency

EUROPIUM = np.array([122, 245, 344, 411, 444, 779, 867, 964, 1112, 1408])


def points(energies, factors=1.0, error=0.01, shared=0.0, source=""):
    return [
        EfficiencyPoint(energy=e, efficiency=v, error=error * v, shared_error=shared * v, source=source)
        for e, v in zip(energies, true_efficiency(energies) * factors, strict=True)
    ]


def test_exact_points_give_their_polynomial():
    curve = Efficiency.fit(points(EUROPIUM, error=0.001))
    assert curve.coefficients == pytest.approx((-5, -0.85, 0.04, 0.05))
    assert np.isnan([curve.at(100), curve.error_at(1500)]).all()


@pytest.mark.parametrize("stated", [0.02, 0.005], ids=["true errors", "understated errors"])
def test_the_error_is_the_scatter_of_repeated_fits(stated):
    rng = np.random.default_rng(2)
    at = np.array([150, 662, 1332])
    pulls = []
    for _ in range(200):
        factors = (1 + 0.02 * rng.normal(size=10)) * (1 + 0.015 * rng.normal())
        curve = Efficiency.fit(points(EUROPIUM, factors, stated, 0.015))
        line = true_efficiency(at) * (1 + np.sqrt(0.02**2 - stated**2) * rng.normal(size=3))
        pulls.append((curve.at(at) - line) / curve.error_at(at))
    in_gap, *others = np.sqrt(np.mean(np.square(pulls), axis=0))
    assert others == pytest.approx([1, 1], abs=0.25)
    assert 0.6 < in_gap < 1.25  # Its error allows for curves that bend more than this one.


def test_a_sources_error_is_not_averaged_over_its_lines_but_is_over_sources():
    one = points(EUROPIUM, error=0.001, shared=0.05, source="one")
    other = points(EUROPIUM, error=0.001, shared=0.05, source="other")
    errors = [Efficiency.fit(given).error_at(662) / true_efficiency(662) for given in (one, one + other)]
    assert errors == pytest.approx([0.05, 0.05 / np.sqrt(2)], rel=0.02)


def test_few_points_give_no_confident_curve_between_them():
    curve = Efficiency.fit(points([60, 662]))
    assert curve.degree == 1
    assert 0.2 * curve.at(200) < abs(curve.at(200) - true_efficiency(200)) < 2 * curve.error_at(200)
    assert curve.error_at(662) == pytest.approx(0.01 * curve.at(662), rel=0.1)
    single = Efficiency.fit(points([662]))
    assert (single.at(662), bool(single.covers(700))) == (pytest.approx(true_efficiency(662)), False)
    with pytest.raises(InputError, match="degree from 0 to 1"):
        Efficiency.fit(points([662, 1086, 1112]), degree=2)


def test_a_saved_curve_is_the_same_curve(tmp_path):
    curve = Efficiency.fit(points(EUROPIUM, 1 + 0.05 * np.sin(EUROPIUM), shared=0.03))
    save_efficiency(curve, tmp_path / "e.json")
    loaded = load_efficiency(tmp_path / "e.json")
    assert (loaded.points, loaded.name) == (curve.points, "e.json")
    np.testing.assert_array_equal(loaded.error_at(EUROPIUM), curve.error_at(EUROPIUM))
    document = json.loads((tmp_path / "e.json").read_text())
    for change in (
        {"version": 2},
        {"covariance": [[1]]},
        {"points": [{"energy": 1}]},
        {"coefficients": "ab"},
        {"coefficients": [1000]},
    ):
        (tmp_path / "e.json").write_text(json.dumps(document | change))
        with pytest.raises(InputError, match=r"e\.json: "):
            load_efficiency(tmp_path / "e.json")


def table(tmp_path, text):
    (tmp_path / "e.csv").write_text(text, encoding="utf-8")
    return load_efficiency(tmp_path / "e.csv")


@pytest.mark.parametrize(
    "text",
    [
        "energy_keV,efficiency,error\n100,0.008,0.0004\n1000,0.002,0.0001\n",
        "100 0.008 0.0004\n1000 0.002 0.0001\n",
        "0.1,0.008,0.0004\n1.0,0.002,0.0001\n",
        "\ufeffDetector 2\r\nEnergie (MeV);Effizienz (%);Fehler (%)\r\n1;0,2;5\r\n0,1;0,8;5\r\n",
        "E,Eff,Unc\n100,0.8%,5%\n1000,0.2%,5%\n",
        "Efficiency,Rel. error,Energy (eV)\n8e-3,0.05,100000\n2e-3,0.05,1000000\n",
        "Energy,Efficiency [%],Uncertainty (k=2)\n100,0.8,0.08\n1000,0.2,0.02\n",
        "Nuclide,Energy,Energy error,Efficiency,Efficiency error (%)\nAb,100,1,0.008,5\nCd,1000,1,0.002,5\n",
        "energy,efficiency (%),absolute error (%)\n0,0,0\n100,0.8,0.04\n1000,0.2,0.01\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    curve = table(tmp_path, text)
    assert curve.at([100, 100 * 10**0.5, 1000]) == pytest.approx([0.008, 0.004, 0.002])
    assert curve.error_at([100, 1000]) == pytest.approx([0.0004, 0.0001])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("energy,efficiency\n100,8\n1000,0.2\n", "if they are per cent"),
        ("energy,efficiency (%),error (%)\n100,8,0.4\n1000,2,0.1\n", "percentage points"),
        ("energy,efficiency,error\n100,0.08,3\n1000,0.02,3\n", "relative error"),
        ("energy,efficiency 5 cm,efficiency 10 cm\n100,0.08,0.04\n1000,0.02,0.01\n", "keep one"),
        ("energy,efficiency x1000\n100,0.8\n1000,0.2\n", "not a plain efficiency"),
        ("energy,efficiency\n100,0.08\n100,0.07\n", "100 keV has two"),
        ("energy,efficiency\n100,8%\n1000,0.02\n", "only some"),
        ("energy,efficiency\n100,0.08\n1000,-0.02\n", "line 3"),
        ("channel,counts\n100,1\n101,1\n", "needs the columns"),
        ("0.1\n0.2\n", "needs the columns"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "Cs-137 37 kBq ± 3% 2020-01-31",
        "137Cs: 1µCi +/- 3 % on 31.01.2020",
        "cs137, 1,0 uCi (3%), 1/31/2020",
        "Cs 137 37.00(111) kBq 2020/1/31 0:00",
        "Cs-137 (37 ± 1.11) KBq 31/01/2020",
        "Cs-137 37 000 Bq 1.11 kBq @ 2020-01-31",
        "Cs-137 3.7e-2 MBq 3% 2020-01-31",
        "Cs-137 0.001 mCi +- 30 nCi 2020-01-31T00:00",
    ],
)
def test_a_source_is_read_as_people_type_it(text):
    source = KnownSource.from_text(text)
    assert (source.nuclide, source.reference) == ("Cs-137", datetime(2020, 1, 31))
    assert (source.activity, source.activity_error) == pytest.approx((37_000, 1110))
    assert str(KnownSource.from_text(str(source))) == "Cs-137 37000 ± 1110 Bq 2020-01-31"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cs-137", "a nuclide and its activity"),
        ("Cs-137 37", "needs its unit"),
        ("Cs-137 37,000 Bq", "decimals or thousands"),
        ("Cs-137 37 mbq", "milli or mega"),
        ("Cs-137 37 kBq 2020", "put ±"),
        ("Cs-137 37 kBq 01/02/2020", "day or the month first"),
        ("Cs-137 37 kBq 2020-13-01", "no date"),
        ("Cs-137 37 kBq 1/2/20", "no date"),
        ("Cs-137 0 Bq", "positive"),
        ("Cs-137 37 kBq ± 200%", "under the activity"),
        ("Xx-137 37 kBq", "no nuclide"),
    ],
)
def test_an_unclear_source_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        KnownSource.from_text(text)


def test_a_source_decays_before_and_during_the_measurement():
    source = KnownSource("Tc-99m", 1000, reference="2020-01-01 06:00")
    life = 6.007 * 3600
    assert source.mean_activity(datetime(2020, 1, 1, 12), life) == pytest.approx(
        500 * 0.5 / np.log(2), rel=0.002
    )
    with pytest.raises(InputError, match="half-lives"):
        source.mean_activity(datetime(2021, 1, 1), 1)


def test_an_activity_is_shown_to_two_digits_of_its_error():
    assert [activity_text(37_049, 1110), activity_text(0, 0.52)] == ["37.0 ± 1.1 kBq", "0 ± 520 mBq"]
