import json
import re

import numpy as np
import pytest

from echolume import read_spectrum
from echolume.formats.spectra.reading import looks_like_spectrum
from support.spectrum_samples import manifest, spectrum_sample


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_a_sample_has_the_manifests_values(row):
    path = spectrum_sample(row["file"])
    spectrum = read_spectrum(path)
    assert looks_like_spectrum(path)
    assert (len(spectrum.counts), spectrum.counts.sum()) == (int(row["channels"]), int(row["total_counts"]))
    live = row["live_time_s"]
    assert spectrum.live_time == (None if live == "none" else pytest.approx(float(live), abs=0.005))
    stated = row["calibration"]
    if stated == "none":
        assert spectrum.edges is None
    elif stated.startswith("poly"):
        start = -0.5 if path.suffix == ".Chn" else 0  # ORTEC's polynomial gives a channel's centre.
        expected = np.polyval(json.loads(stated[5:])[::-1], start + np.arange(len(spectrum.counts) + 1))
        np.testing.assert_allclose(spectrum.edges, expected, atol=0.01)
    else:
        centres = (spectrum.edges[1:] + spectrum.edges[:-1]) / 2
        ends = re.search(r"(\S+)\.\.(\S+) keV", stated).groups()
        np.testing.assert_allclose(centres[[0, -1]], np.array(ends, float), atol=0.05)


def test_the_times_of_a_tka_file_shift_no_channel():
    spectrum = read_spectrum(spectrum_sample("LaBr.TKA"))
    assert spectrum.counts[:14].tolist() == [0] * 12 + [1790, 7194]
    assert spectrum.real_time == 3403.67


def test_each_package_of_an_npes_file_has_its_own_background():
    path = spectrum_sample("example2.json")
    assert [read_spectrum(path, record).background_record for record in range(4)] == [2, 3, None, None]
    assert read_spectrum(path, "background").counts.sum() == 88237
    assert read_spectrum(path, "sum").counts.sum() == 2 * 154633
