import json

import numpy as np
import pytest

from echolume import InputError, unfold
from echolume.spectrum.edits import PeakEdits
from support.unfolding import dense_response, gaussians

SIZE, FWHM = 512, 12.0
POSITIONS, AREAS = np.array([100, 250, 260, 400]), np.array([3e4, 6e4, 2e4, 1e4])
COUNTS = np.random.default_rng(0).poisson(200 + gaussians(SIZE, POSITIONS, FWHM) @ AREAS)
SHAPES = {"fwhm": {"fwhm": FWHM}, "response": {"response": dense_response(np.full(SIZE, FWHM))}}


@pytest.fixture(params=list(SHAPES))
def shape(request):
    return SHAPES[request.param]


def positions(result):
    return [peak.position for peak in result.peaks]


def test_an_added_peak_stays_however_weak(shape):
    result = unfold(COUNTS, edits=PeakEdits().add(170), **shape)
    added = result.peaks[1]
    assert added.origin == "added" and abs(added.position - 170) <= FWHM / 2
    assert 0 <= added.area < 3 * added.area_error < 1000
    assert np.delete(positions(result), 1) == pytest.approx(POSITIONS, abs=0.5)


def test_a_line_below_the_threshold_is_measured_when_added():
    counts = np.random.default_rng(1).poisson(200 + gaussians(SIZE, [100, 300], FWHM) @ [3e4, 900])
    found = unfold(counts, fwhm=FWHM, significance=30)
    assert len(found.peaks) == 1
    result = found.edited(PeakEdits().add(302))
    added = result.peaks[1]
    assert added.position == pytest.approx(300, abs=1.5)
    assert added.area == pytest.approx(900, abs=3 * added.area_error) and added.area_error < 150
    assert result.lines[290:310].sum() == pytest.approx(added.area, rel=0.1)


def test_a_deleted_peak_stays_away(shape, backend):
    result = unfold(COUNTS, edits=PeakEdits().delete(101), backend=backend, **shape)
    assert positions(result) == pytest.approx(POSITIONS[1:], abs=0.5)
    assert result.lines[80:120].sum() < 0.02 * AREAS[0]


@pytest.mark.parametrize(("deleted", "kept", "area"), [(260, 250, 8e4), (250, 260, 2e4)])
def test_only_a_stronger_neighbour_takes_a_deleted_peaks_counts(deleted, kept, area):
    peaks = unfold(COUNTS, fwhm=FWHM, edits=PeakEdits().delete(deleted)).peaks
    assert len(peaks) == 3 and peaks[1].position == pytest.approx(kept, abs=3)
    assert peaks[1].area == pytest.approx(area, rel=0.08)


def test_a_merged_peak_has_the_sum_and_a_smaller_error_than_its_parts(shape):
    found = unfold(COUNTS, **shape)
    merged = found.edited(PeakEdits().merge([250, 260])).peaks[1]
    assert merged.origin == "merged" and merged.position == pytest.approx(252.5, abs=0.2)
    assert merged.area == pytest.approx(8e4, abs=3 * merged.area_error)
    assert np.sqrt(8e4) < merged.area_error < np.hypot(*(peak.area_error for peak in found.peaks[1:3]))


def test_later_edits_reverse_earlier_ones():
    found = unfold(COUNTS, fwhm=FWHM)
    for edits in (PeakEdits().delete(100).add(101), PeakEdits().merge([250, 260]).add(260)):
        assert positions(found.edited(edits)) == pytest.approx(positions(found))
    assert len(found.edited(PeakEdits().add(170).delete(170)).peaks) == 4


def test_the_quick_way_gives_the_same_and_changes_nothing(shape):
    edits = PeakEdits().add(170).merge([250, 260]).delete(400)
    found = unfold(COUNTS, channels=(50, 480), **shape)
    quick, direct = found.edited(edits), unfold(COUNTS, channels=(50, 480), edits=edits, **shape)
    assert quick.peaks == direct.peaks == quick.after(5).peaks and len(quick.peaks) == 3
    np.testing.assert_array_equal(quick.lines, direct.lines)
    assert quick.edited(PeakEdits()).peaks == found.peaks


def test_edits_that_meet_no_peak_do_nothing(shape):
    found = unfold(COUNTS, **shape)
    edits = PeakEdits().delete(170).merge([20, 110]).add(-50).add(1e9)
    assert positions(found.edited(edits)) == pytest.approx(positions(found), abs=0.01)


@pytest.mark.parametrize("continuum", [False, True])
def test_a_peak_can_be_added_where_there_are_none(shape, continuum):
    result = unfold(np.full(SIZE, 50), continuum=continuum, edits=PeakEdits().add(200), **shape)
    assert "added" in [peak.origin for peak in result.peaks] and np.isfinite(result.refolded).all()


def test_edits_survive_json_and_bad_ones_are_named():
    edits = PeakEdits().add(1).merge([2, 3])
    assert PeakEdits(json.loads(json.dumps(edits.steps))) == edits
    for bad, message in (
        (lambda: edits.add(np.nan), "finite"),
        (lambda: edits.merge([4]), "two or more"),
        (lambda: edits.delete("x"), "numbers"),
        (lambda: unfold(COUNTS, fwhm=FWHM, edits=[100]), "must be a PeakEdits"),
    ):
        with pytest.raises(InputError, match=message):
            bad()
