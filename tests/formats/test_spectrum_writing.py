import sys
from dataclasses import replace
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest

from echolume import Calibration, InputError, Spectrum, read_spectrum, write_spectrum
from support.spectrum_files import peaked, spe
from support.spectrum_samples import manifest, spectrum_sample

X = np.arange(1025.0)
SPECTRUM = Spectrum(
    counts=peaked({300: 4e4}).astype(float),
    edges=-20 + 2.5 * X + 1e-4 * X**2,
    live_time=811.25,
    real_time=900.5,
    start=datetime(2021, 2, 3, 14, 5, 6),
    title="Soil <3> & Müll",
)


@pytest.fixture(params=["n42", "spe"])
def path(request, tmp_path):
    if request.param == "n42":
        pytest.importorskip("SpecUtils")
    return tmp_path / f"saved.{request.param}"


def in_specutils(path):
    library = pytest.importorskip("SpecUtils")
    file = library.SpecFile()
    file.loadFile(str(path), library.ParserType.Auto)
    (measurement,) = file.measurements()
    return measurement


def test_everything_is_read_back(path):
    assert write_spectrum(path, SPECTRUM) == ()
    back = read_spectrum(path)
    for name in ("live_time", "real_time", "start", "title", "notices"):
        assert getattr(back, name) == getattr(SPECTRUM, name)
    np.testing.assert_array_equal(back.counts, SPECTRUM.counts)
    np.testing.assert_allclose(back.edges, SPECTRUM.edges, atol=0.001)
    other = in_specutils(path)
    assert (other.title(), other.liveTime(), other.realTime()) == (SPECTRUM.title, 811.25, 900.5)


@pytest.mark.parametrize("energy", [(0, 1), (5, 3), (5, 3, 2e-4), (5, 3, 2e-4, 1e-7)])
def test_a_calibration_gives_each_channels_centre_in_both_readers(path, energy):
    assert write_spectrum(path, SPECTRUM, calibration=Calibration(channels=1024, energy=energy)) == ()
    for edges in (read_spectrum(path).edges, np.array(in_specutils(path).channelEnergies())):
        np.testing.assert_allclose((edges[1:] + edges[:-1]) / 2, np.polyval(energy[::-1], X[:-1]), atol=0.002)


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_every_sample_is_kept(path, row):
    spectrum = read_spectrum(spectrum_sample(row["file"]))
    write_spectrum(path, spectrum)
    back = read_spectrum(path)
    other = in_specutils(path)
    np.testing.assert_array_equal([back.counts, other.gammaCounts()], [spectrum.counts] * 2)
    assert (back.live_time, back.real_time) == pytest.approx((spectrum.live_time, spectrum.real_time))
    assert back.start == (spectrum.start and spectrum.start.replace(microsecond=0))
    if spectrum.edges is None:
        assert (back.edges, back.notices) == (None, ())
    else:
        np.testing.assert_allclose([back.edges, other.channelEnergies()], [spectrum.edges] * 2, atol=0.03)


def test_a_table_of_energies_is_kept_or_said_to_be_fitted(path):
    edges = 3 * X + 8 * np.sin(X / 60)
    notices = write_spectrum(path, replace(SPECTRUM, edges=edges))
    worst = abs(read_spectrum(path).edges - edges).max()
    if path.suffix == ".spe":
        assert f"off by up to {worst:.2g} keV" in notices[0]
    else:
        assert (notices, worst < 0.001) == ((), True)


def test_an_unusual_offset_is_kept(path):
    write_spectrum(path, replace(SPECTRUM, edges=3 * X - 700))
    np.testing.assert_allclose(read_spectrum(path).edges, 3 * X - 700)


def test_a_title_stays_text(path):
    write_spectrum(path, SPECTRUM, title="$DATA:\r\n0 9\n</Remark>\0\udcff")
    back = read_spectrum(path)
    assert back.title.strip('"') == "$DATA: 0 9 </Remark>"
    np.testing.assert_array_equal(back.counts, SPECTRUM.counts)


def test_n42_is_written_without_specutils(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "SpecUtils", None)
    write_spectrum(tmp_path / "a.n42", SPECTRUM)
    root = ElementTree.parse(tmp_path / "a.n42").getroot()
    assert root.tag == "{http://physics.nist.gov/N42/2011/N42}RadInstrumentData"
    assert root.findtext(".//{*}CoefficientValues") == "-20 2.5 0.0001"


def test_only_its_own_output_is_replaced(tmp_path):
    for _ in range(2):
        write_spectrum(tmp_path / "own.spe", SPECTRUM)
    (tmp_path / "other.spe").write_bytes(spe(peaked({})))
    with pytest.raises(InputError, match="holds a spectrum"):
        write_spectrum(tmp_path / "other.spe", SPECTRUM)
    with pytest.raises(InputError, match="it is an input"):
        write_spectrum(tmp_path / "own.spe", read_spectrum(tmp_path / "own.spe"))
    with pytest.raises(InputError, match=r"must end in \.n42 or \.spe"):
        write_spectrum(tmp_path / "a.chn", SPECTRUM)


@pytest.mark.parametrize(
    ("file", "start"),
    [
        ("8H4275.Chn", datetime(1985, 5, 30, 19, 8)),
        ("digibase_5min_30_1.spe", datetime(2018, 2, 9, 10, 3, 36)),
        ("Ba133_a.xml", datetime(2023, 11, 21, 7, 43, 2)),
        ("co60.txt", None),
    ],
)
def test_the_start_is_read(file, start):
    assert read_spectrum(spectrum_sample(file)).start == start
