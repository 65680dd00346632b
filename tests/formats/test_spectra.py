import sys

import numpy as np
import pytest

from echolume import BackendError, InputError, read_spectrum
from echolume.formats import read_response
from echolume.formats.spectra.reading import looks_like_spectrum
from support import spectrum_files as files

COUNTS = files.peaked({100: 5e4}, channels=256)
COUNTS[:2] = COUNTS[-2:] = 0
EDGES = 10 + 2.0 * np.arange(257)
CENTRES = EDGES[:-1] + 1


@pytest.fixture
def saved(tmp_path):
    def save(content, name="spectrum.dat"):
        content = content.encode() if isinstance(content, str) else content
        if content.startswith(b"<?xml"):
            pytest.importorskip("SpecUtils")
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def table(heading, *columns, separator=","):
    return "\n".join([heading, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))])


CALIBRATED = {
    "SPE": files.spe(COUNTS, (11, 2), title="Échantillon"),
    "CHN": files.chn(COUNTS, (11, 2, 0)),
    "SPC": files.spc(COUNTS, (11, 2, 0)),
    "IEC": files.iec(COUNTS, (11, 2, 0, 0)),
    "IEC whose numbers touch": files.iec(COUNTS, (11, 2, 0, 0), style="14.8E"),
    "IEC with peaks alone": files.iec(COUNTS, points=[(111, 50), (411, 200)]),
    "MCA": files.mca(COUNTS, [(50, 111), (200, 411)]),
    "N42 2006": files.n42_2006(COUNTS, (10, 2)),
    "N42 2012": files.n42_2012(("Foreground", COUNTS, (10, 2), 100)),
    "NPES": files.npes((COUNTS, (10, 2), 100)),
    "energy first": table("Live time: 100 s\nEnergy (keV),Counts", CENTRES, COUNTS),
    "counts first": table("Live time [s];100\ncounts;E/MeV", COUNTS, CENTRES / 1e3, separator=";"),
    "no heading": table("# live_time = 100", CENTRES, COUNTS, separator=" "),
    "three columns": table("Live time,100\nChannel,Energy,Data", range(256), CENTRES, COUNTS),
    "lower edges": table("Live time,100\nlower edge (keV),counts", EDGES[:-1], COUNTS),
    "sorted downward": table("Live time,100\nkeV,counts", CENTRES[::-1], COUNTS[::-1]),
}
UNCALIBRATED = {
    "SPE": files.spe(COUNTS),
    "SPE of one keV a channel": files.spe(COUNTS, (0, 1, 0)),
    "CHN": files.chn(COUNTS),
    "SPC": files.spc(COUNTS),
    "IEC": files.iec(COUNTS),
    "MCA": files.mca(COUNTS),
    "N42": files.n42_2006(COUNTS, ()),
    "NPES": files.npes((COUNTS, (), 100)),
    "NPES that falls": files.npes((COUNTS, (0, 2, -0.01), 100)),
    "one column": table("", COUNTS),
    "one row": ",".join(map(str, COUNTS)),
    "channels from 0": table("", range(256), COUNTS),
    "channels from 1, second": table("", COUNTS, np.arange(1.0, 257)),
    "channels called energy": table("Energy,Counts", range(256), COUNTS),
    "another quantity": table("Pulse height,Counts", CENTRES, COUNTS),
    "no unit, and small": table("", CENTRES / 1e3, COUNTS),
}


@pytest.mark.parametrize("name", CALIBRATED)
def test_each_format_is_read_whatever_its_name(saved, name):
    path = saved(CALIBRATED[name])
    spectrum = read_spectrum(path)
    np.testing.assert_array_equal(spectrum.counts, COUNTS)
    np.testing.assert_allclose(spectrum.edges, EDGES, atol=1e-4)
    assert (spectrum.live_time, spectrum.name, looks_like_spectrum(path)) == (100, path.name, True)


@pytest.mark.parametrize("name", UNCALIBRATED)
def test_no_energy_axis_is_invented(saved, name):
    spectrum = read_spectrum(saved(UNCALIBRATED[name]))
    np.testing.assert_array_equal(spectrum.counts, COUNTS)
    assert spectrum.edges is None


@pytest.mark.parametrize("counts", [COUNTS[2:], COUNTS], ids=["in place of two channels", "before them all"])
def test_the_times_of_a_tka_file_are_no_counts(saved, counts):
    spectrum = read_spectrum(saved(table("300\n310", counts), "a.TKA"))
    np.testing.assert_array_equal(spectrum.counts, COUNTS)
    assert (spectrum.live_time, spectrum.real_time) == (300, 310)


def test_records_are_chosen_or_summed_and_the_background_stays_apart(saved):
    shifted = np.roll(COUNTS, -2)  # The same spectrum, under a calibration that is two channels higher.
    records = ("Background", COUNTS // 9, (10, 2), 500), ("Foreground", COUNTS, (10, 2), 100)
    path = saved(files.n42_2012(*records, ("Foreground", shifted, (14, 2), 50)))
    first, second, total = (read_spectrum(path, record) for record in (0, 1, "sum"))
    assert (first.live_time, second.live_time, total.live_time) == (100, 50, 150)
    np.testing.assert_allclose(total.counts, 2 * COUNTS)
    assert [label.split(",")[0] for label in total.records] == ["Foreground", "Foreground", "Background"]
    assert first.background_record == read_spectrum(path, "background").record == 2
    for wrong in (3, -1, True, "all"):
        with pytest.raises(InputError, match="it has 0 to 2, or sum"):
            read_spectrum(path, wrong)


def damaged(value):
    return [*COUNTS[:9], value, *COUNTS[10:]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table("counts", damaged(-3)), "cannot be negative, and line 11 holds -3"),
        (table("counts", damaged("inf")), "must be finite, and line 11 holds inf"),
        (table("counts", COUNTS * 0), "every channel holds zero"),
        (table("", [*range(100), *range(101, 257)], COUNTS), "jump from 99 to 101 at line 102"),
        (table("", COUNTS, COUNTS), "unclear which of its 2 columns"),
        (table("", CENTRES), "the counts are missing"),
        ("1\n" * 32_769, "past the limit of 32,768"),
        (files.spe(damaged("nan")), "channel 9 holds nan"),
        (files.spe(damaged("x")), "channel 9 holds 'x'"),
        (files.spe(COUNTS)[:600], "cut short"),
        (files.chn(COUNTS)[:600], "cut short"),
        (files.spc(COUNTS)[:600], "cut short"),
        (files.iec(COUNTS)[:-140], "cut short"),
        (files.iec(COUNTS).replace(b"A004    10 ", b"A004    15 "), "at '15', where channel 10 belongs"),
        (files.iec(COUNTS).replace(b"   256", b"   128", 1), "declares 128 channels"),
        (files.mca(COUNTS)[:600], "cut short"),
        (files.n42_2006(COUNTS, (0, 2))[:900], "cut short"),
        (files.npes((COUNTS, (), 1))[:600], "cut short"),
        (files.n42_2006(damaged("NaN"), (0, 2)), "holds 'NaN'"),
        (files.n42_2006(damaged(-1), (0, 2)), "channel 9 holds -1"),
        (b"\x89PNG\r\n\x1a\n", "it is not SPE, CHN"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_bad_files_get_one_line_with_their_name_and_the_cause(saved, content, message):
    with pytest.raises(InputError, match=rf"^\S*spectrum.dat: .*{message}.*$"):
        read_spectrum(saved(content))


def test_without_specutils_its_formats_report_it_and_the_rest_work(saved, monkeypatch):
    path = saved(CALIBRATED["N42 2012"])
    monkeypatch.setitem(sys.modules, "SpecUtils", None)
    with pytest.raises(BackendError, match="N42 files need SandiaSpecUtils"):
        read_spectrum(path)
    assert read_spectrum(saved(CALIBRATED["SPE"])).live_time == 100


def test_other_files_do_not_look_like_spectra(saved, tmp_path):
    others = [b"ObjectType = Image\nNDims = 3\n", b'{"format": "x"}', b"Notes of 3 May", b"\0" * 600, b""]
    assert not any(looks_like_spectrum(saved(content)) for content in others)
    assert not looks_like_spectrum(tmp_path)
    assert not looks_like_spectrum(tmp_path / "missing.spe")


def test_a_response_is_read_from_npy_or_csv(tmp_path):
    matrix = np.random.default_rng(0).random((12, 5))
    np.save(tmp_path / "r.npy", np.asfortranarray(matrix, ">f8"))
    np.savetxt(tmp_path / "r.csv", matrix, delimiter=";", header="The response")
    for name in ("r.npy", "r.csv"):
        np.testing.assert_array_equal(read_response(tmp_path / name), matrix)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.array([[1, 0], [0, -2]]), "row 2, column 2 holds -2"),
        (np.array([[1, np.nan], [0, 1]]), "row 1, column 2 holds nan"),
        (np.zeros((3, 3)), "zero everywhere"),
        (np.ones(5), "channels × lines"),
        (np.ones((40_000, 1)), "past the limit"),
        (np.array([["a"]]), "not integers or floats"),
    ],
)
def test_a_bad_response_is_refused(tmp_path, matrix, message):
    np.save(tmp_path / "r.npy", matrix)
    with pytest.raises(InputError, match=f"r.npy: .*{message}"):
        read_response(tmp_path / "r.npy")
