"""The calibrations, channel numbers and times that spectrometers store."""

import numpy as np
import pytest

from echolume import InputError, read_spectrum
from echolume.formats.tab_choice import tabs_for
from support import spectrum_files as files
from support.spectrum_samples import spectrum_sample

COUNTS = files.peaked({100: 5e4}, channels=256)
COUNTS[:2] = COUNTS[-2:] = 0
X = np.arange(256)
LINE, CURVE = 5 + 2.5 * X, 5 + 2.5 * X + 1e-3 * X**2


@pytest.fixture
def read(tmp_path):
    def read(content, record=0, name="spectrum"):
        if content.startswith(b"<?xml"):
            pytest.importorskip("SpecUtils")
        (tmp_path / name).write_bytes(content)
        return read_spectrum(tmp_path / name, record)

    return read


def spe(fields):
    return files.spe(COUNTS) + fields.encode()


def test_a_misspelt_field_of_an_spe_file_gets_a_notice(read):
    assert "'$ENER_FIT'" in read(spe("$ENERGY_FIT:\n5 2.5")).notices[0]


def centres(spectrum):
    return (spectrum.edges[1:] + spectrum.edges[:-1]) / 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("$ENER_FIT:\n5 2.5", LINE),
        ("$SPEC_ID:\nA second title\n$ENER_FIT:\n5 2.5", LINE),
        ("$ener_fit:\n\n5,0 2,5\nEND\n", LINE),
        ("$ENER_FIT:\n5.0,2.5\x1a", LINE),
        ("$ENER_FIT:\n5 2.5\n$MCA_CAL:\n3\n0 0 0", LINE),
        ("$ENER_FIT:\n5 2.5\n$MCA_CAL:\n3\n5.0E+000 2.5E+000 1.0E-003 keV", CURVE),
        ("$MCA_CAL:\n3\n5,0E+000 2,5E+000 1,0E-003\n$ENER_FIT:\n5,0 2,5", CURVE),
        ("$MCA_CAL:\n3\n5\n2.5\n1e-3", CURVE),
        ("$ENER_FIT:\n0.005 0.0025\n$MCA_CAL:\n3\n5e-3 2.5e-3 1e-6 MeV", CURVE),
        ("$MCA_CAL:\n2\n5000 2500eV", LINE),
        ("$ENER_DATA:\n2\n0 5\n200 505", LINE),
        ("$ENER_DATA_X:\n3\n0 5\n100 265\n200 545", CURVE),
        ("$ENER_TABLE:\n256\n" + "\n".join(f"{x} {energy}" for x, energy in enumerate(CURVE)), CURVE),
        ("$ENER_DATA:\n2\n0 0\n200 500", LINE - 5),
        ("$ENER_FIT :\n5.0D+00 2.5D+00\n$TEMPERATURE (C):\n20\n$ENDRECORD\n\0\0", LINE),
        ("$GAIN_OFFSET_XIA:\n5 2.5", LINE),
        ("$IDENTIFY_PARAMETER:\nEnergieeichung_Steigung:\n2.5\nEnergieeichung_Offset:\n5", LINE),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_each_calibration_of_an_spe_file_gives_the_channels_centres(read, fields, expected):
    spectrum = read(spe(fields))
    np.testing.assert_allclose(centres(spectrum), expected, atol=1e-3)
    assert not spectrum.notices


def test_deviation_pairs_bend_the_calibration_as_specutils_does(read):
    library = pytest.importorskip("SpecUtils")
    pairs = [(50, 0), (120, -6), (400, 9), (600, 2)]
    rows = "\n".join(f"{energy} {offset}" for energy, offset in pairs)
    spectrum = read(spe(f"$ENER_FIT:\n5 2.5\n$NON_LINEAR_DEVIATIONS:\n4\n{rows}"))
    theirs = library.EnergyCalibration.fromPolynomial(256, [5 - 1.25, 2.5], pairs)
    np.testing.assert_allclose(spectrum.edges, theirs.channelEnergies(), atol=1e-3)


@pytest.mark.parametrize(
    "content",
    [
        files.spe(COUNTS, (5, 2.5)).replace(b"0 255", b"40 295"),
        files.chn(COUNTS, (5, 2.5, 0), first=40),
        files.spc(COUNTS, (5, 2.5, 0), first=40),
    ],
    ids=["SPE", "CHN", "SPC"],
)
def test_a_calibration_counts_from_the_files_first_channel(read, content):
    spectrum = read(content)
    np.testing.assert_allclose(centres(spectrum), LINE + 100)
    assert spectrum.notices == ("The file's channel 40 is channel 0 here.",)


DROPPED = {
    "falling SPE": (files.spe(COUNTS, (0, 2, -0.01)), "does not rise"),
    "SPE with a word": (spe("$ENER_FIT:\nx 2.5"), "no number"),
    "SPE in another unit": (spe("$ENER_FIT:\n5 2.5\n$MCA_CAL:\n2\n5 2.5 nm"), "'nm'"),
    "SPE cut short": (spe("$MCA_CAL:\n3\n5 2"), "fewer numbers"),
    "SPE without a count": (spe("$MCA_CAL:\n0 2.5 0.001"), "how many entries"),
    "SPE with one point": (spe("$ENER_DATA:\n1\n100 662"), "one point"),
    "CHN at its defaults": (files.chn(COUNTS), "1 keV to the channel"),
    "CHN cut short": (files.chn(COUNTS, (5, 2.5, 0))[:-505], "missing"),
    "falling SPC": (files.spc(COUNTS, (5, -2, 0)), "does not rise"),
    "constant IEC": (files.iec(COUNTS, (5, 0, 0, 0)), "does not rise"),
    "MCA with one point": (files.mca(COUNTS, [(100, 662)]), "one point"),
    "N42 2006": (files.n42_2006(COUNTS, (0, 2, -0.01)), "not valid"),
    "N42 2012": (files.n42_2012(("Foreground", COUNTS, (0, -2), 100)), "not valid"),
}


@pytest.mark.parametrize("name", DROPPED)
def test_a_dropped_calibration_gets_a_notice(read, name):
    content, cause = DROPPED[name]
    spectrum = read(content)
    assert spectrum.edges is None
    assert len(spectrum.notices) == 1 and cause in spectrum.notices[0]


def test_a_blank_calibration_gets_none(read):
    for content in (files.spe(COUNTS, (0, 0, 0)), files.spc(COUNTS), files.n42_2006(COUNTS, (0, 0))):
        assert not read(content).notices


def test_a_cnf_file_whose_gain_is_negative_gets_a_notice(read):
    content = bytearray(spectrum_sample("gui_test_data_lab_sources.cnf").read_bytes())
    content[3153] |= 0x80
    spectrum = read(bytes(content))
    assert spectrum.edges is None and "not valid" in spectrum.notices[0]


def test_of_two_calibrations_that_differ_the_fuller_is_used(read):
    spectrum = read(spe("$MCA_CAL:\n2\n5 2.5\n$ENER_FIT:\n0 3"))
    np.testing.assert_allclose(centres(spectrum), LINE)
    assert "$ENER_FIT differs from that in $MCA_CAL" in spectrum.notices[0]


@pytest.mark.parametrize(
    ("line", "times", "notice"),
    [
        (b"290,5 300,25", (290.5, 300.25), ""),
        (b"290,300", (290, 300), ""),
        (b"290", (290, None), ""),
        (b"300 200", (300, 200), "longer than the real time"),
        (b"5 min", (None, None), "$MEAS_TIM"),
    ],
)
def test_the_times_of_an_spe_file(read, line, times, notice):
    spectrum = read(files.spe(COUNTS).replace(b"100 105", line))
    assert (spectrum.live_time, spectrum.real_time) == times
    assert notice in " ".join(spectrum.notices) and bool(notice) == bool(spectrum.notices)


@pytest.mark.parametrize("between", [b"$ENDRECORD:\r\n", b""])
def test_an_spe_file_may_hold_several_records(read, between):
    content = (
        files.spe(COUNTS, (5, 2.5), title="$5 source") + between + files.spe(2 * COUNTS, (0, 3), live=50)
    )
    first, second = read(content), read(content, 1)
    assert first.records == ("Sample 1, $5 source", "Sample 2, A sample")
    assert (first.counts.sum(), first.live_time, centres(first)[10]) == (COUNTS.sum(), 100, 30)
    assert (second.counts.sum(), second.live_time, centres(second)[20]) == (2 * COUNTS.sum(), 50, 60)


def test_stored_widths_are_read(read):
    for content in (spe("$SHAPE_CAL:\n3\n4 0.01 0"), files.spc(COUNTS, (5, 2.5, 0, 4, 0.01, 0))):
        np.testing.assert_allclose(read(content).fwhm, 4 + 0.01 * X)
    assert read(spe("$SHAPE_CAL:\n3\n1 0 0")).fwhm is None


@pytest.mark.parametrize("write", [files.spe, files.chn, files.spc, files.iec])
def test_the_longest_spectrum_keeps_every_count(read, write):
    counts = np.r_[0, 0, np.arange(32_764) + 4_000_000_001, 0, 0]
    np.testing.assert_array_equal(read(write(counts)).counts, counts)


@pytest.mark.parametrize("kind", ["SpeIaea", "Chn", "SpcBinaryInt", "SpcBinaryFloat", "SpcAscii"])
def test_files_that_specutils_wrote(tmp_path, kind):
    library = pytest.importorskip("SpecUtils")
    measurement, file, path = library.Measurement.new(), library.SpecFile(), tmp_path / "spectrum"
    measurement.setGammaCounts(COUNTS.astype(float).tolist(), 290.5, 300)
    measurement.setEnergyCalibration(library.EnergyCalibration.fromPolynomial(256, [5, 2.5, 1e-3]))
    file.addMeasurement(measurement, True)
    file.writeAllToFile(str(path), getattr(library.SaveSpectrumAsType, kind))
    spectrum = read_spectrum(path)
    np.testing.assert_array_equal(spectrum.counts, COUNTS)
    np.testing.assert_allclose(
        spectrum.edges[:-1] if kind == "SpcAscii" else centres(spectrum), CURVE, atol=1e-3
    )
    assert (spectrum.live_time, spectrum.real_time, tabs_for(path)) == (290.5, 300, ("spectrum",))


def test_other_files_are_not_taken_for_spc(read, tmp_path):
    with pytest.raises(InputError, match="optical spectra"):
        read(b"\x00\x4b\x00\x80".ljust(600, b"\0"), name="raman.spc")
    np.ones(512, "<u2").tofile(tmp_path / "labels.raw")
    assert tabs_for(tmp_path / "labels.raw") == ("volume",)


def test_a_title_may_stand_above_an_spe_files_fields(read):
    np.testing.assert_allclose(centres(read(b"Run 5\r\n" + files.spe(COUNTS, (5, 2.5)))), LINE)
