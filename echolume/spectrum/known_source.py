"""A source of known activity, and activities and dates as people type them."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time
from numbers import Real
from typing import Self

from echolume.errors import InputError
from echolume.spectrum.nuclides import half_life, nuclide_from_text

_BQ_IN = {"bq": 1.0, "ci": 3.7e10, "dps": 1.0, "dpm": 1 / 60}
_PREFIXES = {"": 1, "p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6}
_PREFIXES |= {"G": 1e9, "T": 1e12}
_NUMBER = r"(?:\d{1,3}(?: \d{3})+|\d+|(?=[.,]\d))(?:[.,]\d*)*(?:[eE][-+]?\d+)?"
_UNIT = r"[a-zA-Zμ]?(?i:bq|ci|dps|dpm)"
_ACTIVITY = re.compile(
    rf"\(?(?P<value>{_NUMBER}) ?(?P<unit>{_UNIT})?"
    rf"(?:[,;]? ?(?P<sign>\(? ?(?:±|\+/?-)|\(| ) ?(?P<error>{_NUMBER}) ?(?P<error_unit>%|{_UNIT})?\)?"
    rf" ?(?P<last_unit>{_UNIT})?)?"
)
_DATE = re.compile(r"(?:\b(?:on|at) |@ ?)?(?<![\d.])(\d{1,4}([-/.])\d{1,2}\2\d{1,4}.*)")
_NAME = re.compile(r"([A-Za-z]{1,2}[- ]?\d{1,3}m?|\d{1,3}m?-?[A-Za-z]{1,2})\b[ ,;:=]*(.*)")
_EXAMPLE = "Eu-152 37 kBq ± 3% 2020-01-31"
_MOST_HALF_LIVES = 40


@dataclass(frozen=True)
class KnownSource:
    """A nuclide's `activity` in Bq, with its 1σ error, on the `reference` date or else when it was measured.

    Examples
    --------
    >>> print(KnownSource.from_text("137cs 1 µCi +- 3% 2020-01-31"))
    Cs-137 37000 ± 1110 Bq 2020-01-31
    """

    nuclide: str
    activity: float
    activity_error: float = 0.0
    reference: datetime | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.activity, Real) and 0 < self.activity < math.inf):
            raise InputError(f"a source's activity must be a positive number of Bq, not {self.activity!r}")
        if not (isinstance(self.activity_error, Real) and 0 <= self.activity_error < self.activity):
            raise InputError("the uncertainty of a source's activity must be from 0 to under the activity")
        vars(self)["nuclide"] = _source_name(str(self.nuclide))
        vars(self)["reference"] = as_datetime(self.reference)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read a nuclide, its activity, and optionally its uncertainty and its reference date."""
        named = _NAME.fullmatch(_plain(text))
        if not named or not named[2]:
            raise InputError(f"{text.strip()!r} is not a nuclide and its activity, as in {_EXAMPLE}")
        name, rest = named.groups()
        dated = _DATE.search(rest)
        activity, error = activity_from_text(rest[: dated.start()].rstrip(" ,;") if dated else rest)
        return cls(name, activity, error, date_from_text(dated[1]) if dated else None)

    def __str__(self) -> str:
        error = f" ± {self.activity_error:.8g}" if self.activity_error else ""
        day = f" {self.reference:%Y-%m-%d %H:%M}".removesuffix(" 00:00") if self.reference else ""
        return f"{self.nuclide} {self.activity:.8g}{error} Bq{day}"

    def mean_activity(self, start: datetime | None, duration: float) -> float:
        """Return the mean Bq during a measurement of so many seconds. A reference date needs its `start`."""
        if self.reference is None:
            return self.activity
        assert start
        life = _CHAIN_HEADS.get(self.nuclide) or half_life(self.nuclide)
        reference = self.reference
        if not (start.tzinfo and reference.tzinfo):  # Both are then taken for the same clock.
            start = start.replace(tzinfo=None)
            reference = reference.replace(tzinfo=None)
        halvings = (start - reference).total_seconds() / life
        if abs(halvings) > _MOST_HALF_LIVES:
            raise InputError(
                f"{self.nuclide}'s reference date is {abs(halvings):,.0f} half-lives from the measurement's "
                f"start, {start:%Y-%m-%d}; check both"
            )
        decays = math.log(2) * duration / life
        return self.activity * 2**-halvings * -math.expm1(-decays) / decays


# Seconds. These heads of decay chains have no line of their own, and so are not in the table of lines.
_CHAIN_HEADS = {"Th-232": 4.42e17, "U-238": 1.410e17}


def _source_name(text: str) -> str:
    for name in _CHAIN_HEADS:
        element, mass = name.lower().split("-")
        if re.sub(r"[-\s]", "", text.lower()) in (element + mass, mass + element):
            return name
    name = nuclide_from_text(text)
    half_life(name)  # Raises for fluorescence and annihilation.
    return name


def activity_from_text(text: str) -> tuple[float, float]:
    """Return Bq and the error for text such as "37 kBq", "1,05 µCi ± 3%" or "37.0(11) kBq"."""
    parts = _ACTIVITY.fullmatch(_plain(text))
    if not parts:
        raise InputError(
            f"{text.strip()!r} is no activity; write it as 37 kBq ± 3%, and a date as 2020-01-31"
        )
    per_cent = parts["error_unit"] == "%"
    error_unit = None if per_cent else parts["error_unit"]
    unit = parts["unit"] or parts["last_unit"] or error_unit
    if not unit:
        raise InputError(f"the activity {text.strip()!r} needs its unit, such as Bq, kBq or µCi")
    activity = _number(parts["value"]) * _bq_in(unit)
    if not parts["error"]:
        return activity, 0.0
    error = _number(parts["error"])
    if per_cent:
        return activity, activity * error / 100
    if parts["sign"] == " " and not error_unit:
        raise InputError(f"{text.strip()!r} is no activity; put ± before its uncertainty")
    if parts["sign"] == "(" and parts["error"].isdecimal() and not parts["unit"]:  # In the last digits.
        digits, _, exponent = parts["value"].lower().replace(",", ".").partition("e")
        error *= 10.0 ** (min(int(exponent or 0), 99) - len(digits.partition(".")[2]))
    return activity, error * _bq_in(error_unit or parts["last_unit"] or unit)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) or len(re.findall("[.,]", text)) > 1:
        raise InputError(f"{text!r} may have decimals or thousands; write it with a decimal point, or none")
    return float(text.replace(",", ".").replace(" ", ""))


def _bq_in(unit: str) -> float:
    base = next(name for name in _BQ_IN if unit.lower().endswith(name))
    prefix = unit[: -len(base)]
    if prefix in ("m", "M") and (unit.islower() or unit.isupper()) and unit != "mci":
        raise InputError(f"{unit!r} may be milli or mega; write it as mCi, mBq or MBq")
    factor = _PREFIXES.get(prefix) or _PREFIXES.get(prefix.swapcase())
    if factor is None:
        raise InputError(f"{unit!r} is no unit of activity; use one such as Bq, kBq or µCi")
    return factor * _BQ_IN[base]


def date_from_text(text: str) -> datetime:
    """Read a date, with or without a time. One whose day and month could be exchanged is refused."""
    text = _plain(text)
    if parts := re.fullmatch(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[ T,]+(\d.*))?", text):
        year, month, day = parts[1], parts[3], parts[4]
        if len(day) == 4:
            year, day = day, year
            if parts[2] != "." and day != month and int(day) <= 12:  # With points, the day is always first.
                if int(month) <= 12:
                    raise InputError(
                        f"{text!r} may have the day or the month first; write it as {year}-MM-DD"
                    )
                day, month = month, day
        clock = re.sub(r"^(\d):", r"0\1:", parts[5] or "00:00")
        try:
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}")
        except ValueError:
            pass
    raise InputError(f"{text!r} is no date; write it as 2020-01-31 or 2020-01-31 14:30")


def as_datetime(given: date | str | None) -> datetime | None:
    if given is None or isinstance(given, datetime):
        return given
    return datetime.combine(given, time()) if isinstance(given, date) else date_from_text(str(given))


def activity_text(activity: float, error: float) -> str:
    """Return text such as "37.0 ± 1.1 kBq", with two digits of the error."""
    size = max(abs(activity), error, 1e-3)
    power = min(math.floor(math.log10(size) / 3), 4)
    unit = 1000.0**power
    decimals = min(max(1 - math.floor(math.log10((error or size / 100) / unit)), 0), 6)
    prefix = ("m", "", "k", "M", "G", "T")[power + 1]
    spread = f" ± {error / unit:.{decimals}f}" if error else ""
    return f"{activity / unit:.{decimals}f}{spread} {prefix}Bq"
