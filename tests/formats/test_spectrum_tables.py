"""The headings and times of a spectrum that was saved as a table."""

import numpy as np
import pytest

from echolume import read_spectrum
from support.spectrum_files import peaked

COUNTS = peaked({100: 5e4}, channels=256)
CHANNELS = np.arange(256)
CENTRES = 11 + 2.0 * CHANNELS


@pytest.fixture
def read(tmp_path):
    def read(heading, *columns, separator=",", record=0):
        rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
        (tmp_path / "s.csv").write_text("\n".join([heading, *rows]), encoding="utf-8")
        return read_spectrum(tmp_path / "s.csv", record)

    return read


@pytest.mark.parametrize(
    ("energy", "counts"),
    [
        ("Calibrated energy (keV)", "Counts"),
        ("CalibratedEnergy_keV", "rawCounts"),
        ("ENERGYKEV", "NETCOUNTS"),
        ("Energy data [keV]", "Spectrum data"),
        ("Accurate energy", "Terrestrial"),
        ("Interrogated energy (keV)", "Backscatter counts"),
        ("Energy per channel (keV)", "Counts per channel"),
        ("Yellow detector keV", "Feedback"),
        ("High-gain energy (keV)", "Counts (background subtracted)"),
        ("E (keV)", "Cs-137 662 keV"),
        ("Énergie (keV)", "Coups"),
        ("Energie/keV", "Nettoimpulse"),
        ("gammaenergy", "Bin content"),
        ("Energy from channel", "Energy spectrum"),
        ("Energy (keV) 0 to 3000", "Counts (Cs-137 std)"),
        ("Energy (keV) left detector", "Counts"),
        ("Energy (keV) bin width 2", "Counts"),
    ],
)
def test_headings_are_matched_as_words(read, energy, counts):
    for spectrum in (
        read(f"{energy},{counts}", CENTRES, COUNTS),
        read(f"{counts},{energy}", COUNTS, CENTRES),
    ):
        np.testing.assert_array_equal(spectrum.counts, COUNTS)
        np.testing.assert_allclose(spectrum.edges[1:], CENTRES + 1)
        assert not spectrum.records and not spectrum.notices


@pytest.mark.parametrize("heading", ["N", "Channel count", "Energy (ch)", "Uncalibrated energy", "Counter"])
def test_an_axis_that_is_not_in_kev_is_neither_counts_nor_energy(read, heading):
    spectrum = read(f"{heading},Counts", CHANNELS + 30, COUNTS)
    assert spectrum.counts.tolist() == COUNTS.tolist() and spectrum.edges is None and not spectrum.records


@pytest.mark.parametrize(("heading", "shift"), [("Upper edge (keV)", 1), ("E_min (keV)", -1)])
def test_an_energy_may_be_either_edge(read, heading, shift):
    np.testing.assert_allclose(read(f"{heading},Counts", CENTRES + shift, COUNTS).edges[1:], CENTRES + 1)


def test_counts_come_before_a_rate_and_a_rate_gets_a_notice(read):
    table = "Channel,Count rate (cps),Counts", CHANNELS, COUNTS * 7, COUNTS
    assert read(*table).counts.tolist() == COUNTS.tolist()
    assert "as if it were counts" in read(*table, record=1).notices[0]


def test_errors_and_a_background_are_not_taken_for_the_counts(read):
    spectrum = read("Channel,Count errs,Backgr.,Bin content", CHANNELS, COUNTS**0.5, COUNTS // 9, COUNTS)
    assert spectrum.counts.tolist() == COUNTS.tolist() and spectrum.records == ("Bin content", "Backgr.")


def test_dates_and_an_amplifiers_gain_get_no_notice(read):
    title = "Calibration date: 01.02.2020\nFine gain: 0.75\nAcquisition time: 10:32:05\nLive time: 300"
    assert not read(f"{title}\nChannel,Counts", CHANNELS, COUNTS).notices


@pytest.mark.parametrize("title", ["Background live time: 600 s", "Duration: 0:10:00", "Total time 00:10:00"])
def test_the_only_time_that_is_stated_is_used_with_a_notice(read, title):
    spectrum = read(f"{title}\nChannel,Counts", CHANNELS, COUNTS)
    assert spectrum.live_time == 600 and "is taken for" in spectrum.notices[0]


def test_a_calibration_above_the_table_gets_a_notice(read):
    assert "not used" in read("# Calibration: 0.0 2.5\nChannel,Counts", CHANNELS, COUNTS).notices[0]


@pytest.mark.parametrize(
    "title",
    [
        *(
            f"Live time: {time}"
            for time in (
                *("12 hrs", "12h", "12 Hours", "720 mins", "720m", "0.5 days", "0,5 d", "4.32E+04 sec."),
                *(
                    "43 200 s",
                    "43\u00a0200",
                    "43'200 s",
                    "43,200.0 s",
                    "43.200,0 s",
                    "43,200,000 ms",
                    "43.2 ks",
                ),
                *("11 h 60 min", "11h59m60s", "11 hours, 59 minutes and 60 seconds", "43200 s (12 h)"),
                *(
                    "12:00:00",
                    "12:00:00.000",
                    "0 days 12:00:00",
                    "0.12:00:00",
                    "12:00 h",
                    "720:00 min",
                    "PT12H",
                ),
                *("720 ± 1 min", "12-hour", "P0Y0M0DT12H", "about 12 h"),
                *("43200 Real time: 43300", "43200 s (preset: 86400 s)", "43200 Detector: NaI", "12 [h]"),
            )
        ),
        *("LIVE_TIME - 43200", "LiveTime=43200", "# livetime 43200", "Elapsed live time (sec): 43200"),
        *("Live time [min],720", "live_time_h,12", "Live time in hours: 12", "Live time,720,min"),
        *('"Live time","12 hrs"', "Live time (hh:mm): 12:00", "Live time (mm:ss): 720:00", "Live: 43200 s"),
        "Live/real time (h): 12 / 12.5",
        "Real/live time: 730 720 min",
        "Preset (live time): 86400\nLive time: 43200",
        "Background\nLive time: 43200",
        "Mode,Live time\nChannels,256\nLive time,43200",
        "Target: Cs-137 live time: 43200",
        "Set live time: 86400\nLive time (corrected): 43200\nDetector: LT 20",
        "Real time,Live time\n12.5 h,12 h",
        "Preset live time: 86400 s\nLive time: 43200 s",
        "PresetLiveTime,86400\nLiveTime,43200",
        "Live time preset: 1 d\nLive time: 12 h\nLive time (preset): 1 d",
        "Live time: 86400 s (preset)\nLive time: 43200 s",
        "[Presets]\nLive time: 86400\n[Status]\nLive time: 43200",
        "Real time: 43300 s (preset), live time: 43200 s",
        "Background live time: 600 s\nLive time: 43200 s\nLive time fraction: 0.98",
    ],
)
def test_a_live_time_is_read_in_every_spelling(read, title):
    spectrum = read(f"{title}\nChannel,Counts", CHANNELS, COUNTS)
    assert spectrum.live_time == pytest.approx(43_200)
    assert not [notice for notice in spectrum.notices if "live" in notice]


@pytest.mark.parametrize(
    ("title", "cause"),
    [
        ("Preset live time: 600 s", "preset"),
        ("Live time: 12:30", "hours and minutes"),
        ("Live time: 12:00:00 PM", "time of day"),
        ("Live time: 1 h 30", "no unit"),
        ("Live time: 11 1/2 h", "no length of time"),
        ("Live time: ½ day", "no length of time"),
        ("Live time: 720'", "no length of time"),
        ("Neutron live time: 300 s", "'neutron'"),
        ("Live time: 98 %", "'%' is no unit"),
        ("Live time (ticks): 15000", "'ticks' is no unit"),
        ("Live time: 2 fortnights", "'fortnights' is no unit"),
        ("Live time 1: 300 s", "no length of time"),
        ("Live time (20 ms ticks): 15000", "unit is not understood"),
        ("Live time: -300 s", "no length of time"),
        ("Live time: 2024-05-01", "no length of time"),
        ("Live time: 300 s\nLive time: 600 s", "both 300 s and 600 s"),
        ("Acquisition time: 10:32:05", "time of day"),
    ],
)
def test_an_unclear_time_is_not_used(read, title, cause):
    spectrum = read(f"{title}\nChannel,Counts", CHANNELS, COUNTS)
    assert spectrum.live_time is None and cause in spectrum.notices[0]


@pytest.mark.parametrize(
    "heading",
    [
        "Live time,5,10,min\nChannel,Counts,Background",
        "Live time,300,600\nChannel,Counts,Background",
        "Live time: 5 min\nBackground live time: 10 min\nChannel,Counts,Background",
        "Channel,Counts (live time 300 s),Background (live time 600 s)",
    ],
)
def test_each_column_gets_its_own_live_time(read, heading):
    times = [read(heading, CHANNELS, COUNTS, COUNTS // 9, record=n).live_time for n in (0, "background")]
    assert times == [300, 600]


def test_a_measuring_time_stands_in_for_a_missing_live_time(read):
    spectrum = read("Channel,Counts (TotalTime=600.5s)", CHANNELS, COUNTS)
    assert spectrum.live_time == spectrum.real_time == 600.5 and "no live time" in spectrum.notices[0]
    spectrum = read("Duration: 10 min\nLive time: 590\nChannel,Counts", CHANNELS, COUNTS)
    assert (spectrum.live_time, spectrum.real_time, spectrum.notices) == (590, 600, ())


@pytest.mark.parametrize("title", ["Live time,300", "Live time: 300 s,Real time: 310 s"])
def test_a_live_time_needs_no_heading_beneath_it(read, title):
    assert read(title, CHANNELS, COUNTS).live_time == 300


def test_a_unit_is_found_among_headings_that_hold_spaces(read):
    spectrum = read("Calibrated energy (eV) Net counts", 1000 * CENTRES, COUNTS, separator=" ")
    np.testing.assert_allclose(spectrum.edges[1:], CENTRES + 1)
