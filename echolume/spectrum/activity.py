"""Peak areas, activities and efficiencies: each of the last two follows from the other two."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.spectrum.analysis import Analysis, CalibratedPeak
from echolume.spectrum.efficiency import Efficiency, EfficiencyPoint
from echolume.spectrum.known_source import KnownSource, activity_text, as_datetime
from echolume.spectrum.nuclides import Line, nuclides
from echolume.spectrum.sources import CHAINS

NOT_CORRECTED = (
    "Activities are means over the measurement. They are not corrected for coincidence summing, "
    "self-absorption, or a geometry other than the efficiency curve's."
)
_MOST_FOREIGN = 0.2  # The share of a peak that other nuclides may have.
_UNRESOLVED = 0.5  # Of the FWHM.
_UNSTATED_INTENSITY_ERROR = 0.1
_MOST_POINT_ERROR = 0.2  # The logarithm of a weaker peak is biased.
_FAINT = 0.03  # Of a source's strongest gamma line.
_DISAGREEMENT = 3  # Standard deviations of χ².


class NoLiveTime(InputError):
    """The spectrum has no live time, so the user must give it."""


class NoStart(InputError):
    """A source must be corrected for decay, so the user must give the measurement's start."""


@dataclass(frozen=True)
class Activity:
    """A nuclide's activity in Bq, with its 1σ error. Without a `value`, the `note` says why."""

    nuclide: str = ""
    value: float | None = None
    error: float | None = None
    note: str = ""

    def __str__(self) -> str:
        return "" if self.value is None else activity_text(self.value, self.error or 0)


@dataclass(frozen=True, kw_only=True)
class Activities:
    """The activity from each of an analysis's peaks, and that of each nuclide that it identified."""

    peaks: tuple[Activity, ...]
    nuclides: Mapping[str, Activity]
    efficiency: Efficiency
    notices: tuple[str, ...] = ()


class _Part(NamedTuple):
    """One source's part of a peak. `photons` are those of each of its `lines`, in one decay."""

    lines: tuple[Line, ...]
    photons: np.ndarray
    rate: float
    rate_error: float
    relative_error: float  # Of the photons and of the share.

    @property
    def energy(self) -> float:
        return float(np.average([line.energy for line in self.lines], weights=self.photons))


def fit_efficiency(
    analysis: Analysis,
    sources: KnownSource | str | Iterable[KnownSource | str],
    *,
    start: date | str | None = None,
    earlier: Efficiency | None = None,
    degree: int | None = None,
) -> Efficiency:
    """Fit an efficiency curve to the peaks of sources whose activities are known.

    Parameters
    ----------
    analysis : of the sources' spectrum, from `analyse_spectrum`.
    sources : each a `KnownSource`, or text such as "Eu-152 37 kBq ± 3% 2020-01-31".
    start : when the measurement began, for the decay since the reference date. Unless given, the file's.
    earlier : a curve from other spectra in the same geometry, whose points are kept.
    degree : of the polynomial in log–log. Unless given, the points decide.
    """
    live_time = _live_time(analysis)
    spectrum = analysis.request.spectrum
    began = as_datetime(start) or spectrum.start
    given = [sources] if isinstance(sources, KnownSource | str) else list(sources)
    known = [each if isinstance(each, KnownSource) else KnownSource.from_text(str(each)) for each in given]
    if len({source.nuclide for source in known}) < len(known):
        raise InputError("a nuclide is given twice; give the sum of its activities")
    points = list(earlier.points) if earlier else []
    notices = _doubts(analysis)
    for source in known:
        if source.reference and began is None:
            raise NoStart(f"it has no start time, so {source.nuclide} cannot be corrected for its decay")
        activity = source.mean_activity(began, spectrum.real_time or live_time)
        points += _points(analysis, source, activity)
        if not source.activity_error:
            notices.append(f"{source.nuclide}'s activity has no uncertainty, so the errors leave it out.")
        if source.reference is None:
            notices.append(f"{source.nuclide} has no reference date, so it is not corrected for decay.")
        else:
            then = activity_text(activity, activity * source.activity_error / source.activity)
            notices.append(f"{source.nuclide} had {then} when it was measured, on {began:%Y-%m-%d}.")
    curve = Efficiency.fit(points, degree)
    return replace(curve, notices=(*notices, *curve.notices))


def _points(analysis: Analysis, source: KnownSource, activity: float) -> list[EfficiencyPoint]:
    chain = next((chain for chain in CHAINS if chain.name == source.nuclide), None)
    members = {source.nuclide: 1.0} | (chain.members if chain else {})
    parts = [_part(analysis, peak, members) for peak in analysis.peaks]
    clear = [part for part in parts if part and part.rate_error < _MOST_POINT_ERROR * part.rate]
    points = []
    for part in _without_faint(clear, members):
        efficiency = part.rate / (activity * part.photons.sum())
        if efficiency > 1:
            raise InputError(
                f"its peak at {part.energy:.0f} keV has {efficiency:.3g} counts for each photon that "
                f"{source.nuclide} emits; check the activity, its unit and the live time"
            )
        points.append(
            EfficiencyPoint(
                energy=part.energy,
                efficiency=efficiency,
                error=efficiency * math.hypot(part.rate_error / part.rate, part.relative_error),
                shared_error=efficiency * source.activity_error / source.activity,
                source=str(source),
            )
        )
    if not points:
        raise InputError(
            f"no clear peak is named {source.nuclide}; check the energy calibration, or name its peaks"
        )
    return points


def activities(analysis: Analysis, efficiency: Efficiency) -> Activities:
    """Return the activity in Bq from each peak, and for each nuclide that was identified.

    They are means over the measurement, and are not corrected for summing, self-absorption or geometry.

    Parameters
    ----------
    analysis : from `analyse_spectrum`. Its spectrum needs a live time.
    efficiency : from `fit_efficiency` or `load_efficiency`, for the same detector and geometry.
    """
    _live_time(analysis)
    if not isinstance(efficiency, Efficiency):
        raise InputError("efficiency must be a curve from fit_efficiency or load_efficiency")
    outside = f"outside the efficiency curve, {efficiency.low:.0f} to {efficiency.high:.0f} keV"
    by_peak = []
    usable: dict[str, list[_Part]] = {}
    reasons: dict[str, str] = {}
    for peak in analysis.peaks:
        if peak.label.kind != "gamma" or not peak.label.lines:
            by_peak.append(Activity())
            continue
        name, *others = dict.fromkeys(line.nuclide for line in peak.label.lines)
        for other in others:
            reasons.setdefault(other, f"shares its peak with {name}")
        part = _part(analysis, peak, {name: 1.0})
        if part is None or not efficiency.covers(part.energy):
            reasons[name] = outside if part else f"shares its peak with {', '.join(others)}"
            by_peak.append(Activity(name, note=reasons[name]))
            continue
        usable.setdefault(name, []).append(part)
        by_peak.append(_combined(name, [part], efficiency))
    by_nuclide = {
        name: _combined(name, _without_faint(usable[name], {name: 1.0}), efficiency)
        if name in usable
        else Activity(name, note=reasons.get(name, "has no gamma peak"))
        for name in analysis.identification.names
    }
    notices = _doubts(analysis)
    if count := sum(activity.note == outside for activity in by_peak):
        peaks = "1 peak has" if count == 1 else f"{count} peaks have"
        notices.append(f"{peaks} no activity, being {outside}.")
    if not any(point.total_error for point in efficiency.points):
        notices.append("The efficiency has no uncertainty, so the activities' errors leave it out.")
    return Activities(
        peaks=tuple(by_peak), nuclides=by_nuclide, efficiency=efficiency, notices=tuple(notices)
    )


def _live_time(analysis: Analysis) -> float:
    """Return the live time, or raise if the peaks cannot give activities."""
    if not isinstance(analysis, Analysis):
        raise InputError("activity and efficiency need the result of analyse_spectrum")
    request = analysis.request
    if not request.spectrum.live_time:
        raise NoLiveTime("it has no live time, which activity and efficiency need")
    if request.axis is None:
        raise InputError("it has no energy calibration, which activity and efficiency need")
    if request.response is not None:
        raise InputError("a response matrix already holds the efficiency; use it or an efficiency curve")
    return request.spectrum.live_time


def _doubts(analysis: Analysis) -> list[str]:
    if analysis.identification.calibration_suspect:
        return ["The energy calibration seems wrong, so peaks may be taken for the wrong lines."]
    return []


def _part(analysis: Analysis, peak: CalibratedPeak, members: Mapping[str, float]) -> _Part | None:
    """Return a source's part of a gamma peak, or None if others have too much of it."""
    label = peak.label
    own = {
        line: share for line, share in zip(label.lines, label.shares, strict=True) if line.nuclide in members
    }
    foreign = sum(label.shares) - sum(own.values())
    if label.kind != "gamma" or not own or foreign > _MOST_FOREIGN:
        return None
    # A label lacks the faintest lines, and the user's own has only one.
    main = next(iter(own))
    taken = {line for other in analysis.peaks for line in other.label.lines}
    reach = _UNRESOLVED * (peak.fwhm_kev or 0)
    near = [line for line in nuclides()[main.nuclide] if abs(line.energy - main.energy) < reach]
    lines = (*own, *(line for line in near if line not in taken))
    photons = np.array([members[line.nuclide] * line.intensity / 100 for line in lines])
    errors = [line.intensity_error / line.intensity or _UNSTATED_INTENSITY_ERROR for line in lines]
    scale = (1 - foreign) / _live_time(analysis)
    # The others' share is only an estimate.
    relative_error = math.hypot(np.average(errors, weights=photons), foreign / 2)
    area_error = math.hypot(peak.area_error, peak.area_model_error)
    return _Part(lines, photons, peak.area * scale, area_error * scale, relative_error)


def _without_faint(parts: list[_Part], members: Mapping[str, float]) -> list[_Part]:
    """Leave out faint lines, unless there are no others. Summing and unlisted neighbours spoil them most."""
    lines = [line for name in members for line in nuclides().get(name, ()) if not line.x_ray]
    strongest = max((members[line.nuclide] * line.intensity / 100 for line in lines), default=0)
    return [part for part in parts if part.photons.sum() >= _FAINT * strongest] or parts


def _combined(name: str, parts: list[_Part], efficiency: Efficiency) -> Activity:
    """Return the weighted mean of some peaks' activities."""
    yields = np.empty(len(parts))
    for index, part in enumerate(parts):
        energies = np.clip([line.energy for line in part.lines], efficiency.low, efficiency.high)
        yields[index] = part.photons @ efficiency.at(energies)
    values = np.array([part.rate for part in parts]) / yields
    counting = np.diag((np.array([part.rate_error for part in parts]) / yields) ** 2)
    relative = efficiency.relative_covariance([part.energy for part in parts])
    common = max(relative.min(), 0)
    relative += np.diag([part.relative_error**2 for part in parts])
    if len(parts) == 1:
        return Activity(name, float(values[0]), math.sqrt(counting[0, 0] + values[0] ** 2 * relative[0, 0]))

    # Relative errors are scaled by the mean, since each peak's own value would favour the low ones.
    mean = float(np.average(values, weights=1 / np.diag(counting).clip(1e-300)))
    freedom = len(parts) - 1
    for _ in range(3):
        covariance = counting + mean**2 * relative
        misfit = _chi_square(values, covariance)
        covariance += _excess_variance(values, covariance) * np.eye(len(parts))
        # Least squares would give some peaks negative weights, to cancel errors that are only roughly known.
        weights = 1 / (np.diag(covariance) - mean**2 * common)
        weights /= weights.sum()
        error = math.sqrt(weights @ covariance @ weights)
        mean = float(weights @ values)
    note = f"from {len(parts)} peaks"
    if misfit > freedom + _DISAGREEMENT * math.sqrt(2 * freedom):
        note += f", which disagree (χ² {misfit:.0f} for {freedom}), so the error is widened"
    return Activity(name, mean, error, note)


def _chi_square(values: np.ndarray, covariance: np.ndarray) -> float:
    """Return χ² for the values' being equal."""
    differences = np.diff(np.eye(len(values)), axis=0)
    steps = differences @ values
    return float(steps @ np.linalg.solve(differences @ covariance @ differences.T, steps))


def _excess_variance(values: np.ndarray, covariance: np.ndarray) -> float:
    """Return the further variance of each value that brings χ² down to its mean, as Mandel and Paule do."""
    freedom = len(values) - 1
    if _chi_square(values, covariance) <= freedom:
        return 0.0
    low = 0.0
    high = float(np.var(values, ddof=1))
    for _ in range(30):
        middle = (low + high) / 2
        if _chi_square(values, covariance + middle * np.eye(len(values))) > freedom:
            low = middle
        else:
            high = middle
    return high
