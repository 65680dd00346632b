"""A length of time as people write it: 300 s, 12 hrs, 11 h 60 min, 12:00:00 or PT12H."""

import re

_SECONDS_IN = {
    r"ps(ecs?)?|picosec(ond)?s?": 1e-12,
    r"ns(ecs?)?|nanosec(ond)?s?": 1e-9,
    r"(μ|m?u)s(ecs?)?|microsec(ond)?s?": 1e-6,
    r"ms(ecs?)?|millisec(ond)?s?": 1e-3,
    r"s|se[ckg]s?|se[ckg][ou]nd(s|e|en|es|os|i)?|сек|秒": 1.0,
    r"m|mn|mins?|minut(e|es|en|os|i)|мин": 60.0,
    r"ks(ec)?": 1e3,
    r"h|hrs?|hours?|std|stunden?|heures?|horas?": 3600.0,
    r"d|days?|tage?|jours?|d[ií]as?": 86_400.0,
    r"weeks?|wks?": 604_800.0,
}
_NUMBER = r"(?:[1-9]\d{0,2}(?: \d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*\.?|\.\d+)(?:e[-+]?\d+)?"
# A unit may stand in brackets, or in the next cell.
_PART = re.compile(rf"(?P<number>{_NUMBER})(?P<gap>-(?=[a-z])|[ \t,;|\"(\[]*)(?P<unit>[^\W\d_]+|%)?\.?[)\]]?")
_BETWEEN_PARTS = re.compile(r"(?:, |:| )*(?:and )?")
_UNCERTAINTY = re.compile(rf" ?(±|\+/?-) ?{_NUMBER}")
_CLOCK = re.compile(r"(?:(\d+)[.:](?=\d+:\d+:))?(\d+):([0-5]?\d)(?::([0-5]?\d))?([.,]\d+)?(?![\d:])")
_ISO = re.compile(r"p(?:0y0m)?(?:([\d.]+)d)?(?:t(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?)?(?!\w)")


class UnclearDuration(ValueError):
    """Raised for a text that is not clearly a length of time. The message gives the reason."""


def written_unit_seconds(unit: str) -> float | None:
    """Return the seconds in a unit as people write it, or None. Unlike in a header, "m" is a minute."""
    return next((seconds for names, seconds in _SECONDS_IN.items() if re.fullmatch(names, unit)), None)


def parse_duration(text: str, unit: float | None = None, *, points_group: bool = False) -> float:
    """Return the seconds that a text in lower case begins with.

    `unit` is the seconds in a number that has no unit, if a label states it. `points_group` means that the
    text comes from where a point may mark thousands.
    """
    if (iso := _ISO.match(text)) and any(iso.groups()):
        sizes = zip(iso.groups("0"), (86_400, 3600, 60, 1), strict=True)
        return sum(_number(number, False) * size for number, size in sizes)
    total = 0.0
    larger = None
    text = _UNCERTAINTY.sub("", text)
    while text:
        if clock := _CLOCK.match(text):
            if larger in (None, 86_400):
                total += _clock_seconds(clock, unit)
                larger = 1.0
            break
        if not (part := _PART.match(text)):
            break
        size = written_unit_seconds(part["unit"] or "")
        if larger is not None and (size is None or size >= larger):  # Another value, as in "300 s, 5 min".
            if size is None and larger > 1 and not part["unit"]:
                raise UnclearDuration("its last number has no unit")
            break
        rest = text[part.end() :]
        if size is None:
            _check_unitless(part, rest)
            return _number(part["number"], points_group) * (unit or 1)
        total += _number(part["number"], points_group) * size
        larger = size
        text = _BETWEEN_PARTS.sub("", rest, count=1)
    if larger is None:
        raise UnclearDuration("it is no length of time")
    return total


def _check_unitless(part: re.Match[str], rest: str) -> None:
    """Raise if a number is followed by an unknown unit, which is any word but the next value's label."""
    if part["unit"] and not part["gap"].strip(" -") and not re.match(r"[\w ]*[:=]", rest):
        raise UnclearDuration(f"{part['unit']!r} is no unit of time")
    if not part["unit"] and re.match(r"[-/⁄:=^*] ?\d|\d[/⁄]\d|['′]", rest) and not part["gap"].strip():
        raise UnclearDuration("it is no length of time")


def _clock_seconds(clock: re.Match[str], unit: float | None) -> float:
    rest = clock.string[clock.end() :]
    if re.match(r" ?[ap]\.?m\b", rest):
        raise UnclearDuration("it is a time of day")
    days, first, second, third, fraction = clock.groups()
    unit_after = re.split(r"\W", rest.strip(" (["))[0].replace("hh", "h")
    largest = 3600.0 if third else written_unit_seconds(unit_after) or unit
    if largest not in (60, 3600):
        raise UnclearDuration("it may be hours and minutes, or minutes and seconds")
    smallest = 1 if third else largest / 60
    seconds = float(days or 0) * 86_400 + float(first) * largest + float(second) * largest / 60
    return seconds + float(third or 0) + float((fraction or "0").replace(",", ".")) * smallest


def _number(text: str, points_group: bool) -> float:
    group_marks = ",." if points_group else ","
    if re.fullmatch(rf"[1-9]\d{{0,2}}[{group_marks}]\d{{3}}", text):
        raise UnclearDuration("its mark may be for decimals or thousands")
    for group, decimal in (",.", ".,"):
        if re.fullmatch(
            rf"[1-9]\d{{0,2}}([{group}]\d{{3}})(([{group}]\d{{3}})+|(?=[{decimal}]))([{decimal}]\d+)?", text
        ):
            text = text.replace(group, "")
    try:
        return float(text.replace(" ", "").replace(",", "."))
    except ValueError:
        raise UnclearDuration("it is no number") from None
