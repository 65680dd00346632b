"""Dates and ranges of dates, as people type them."""

import calendar
import datetime
import re
import unicodedata

from echolume.errors import InputError

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_RANGE = re.compile(r"\.\.+|\bto\b|\buntil\b|(?:^|\s)[-–](?:\s|$)|–")
_DICOM_RANGE = re.compile(r"([0-9]{8})?-([0-9]{8})?|[0-9]{4}-[0-9]{4}")
_EXAMPLES = "2024-03-25, 25 March 2024, 2024-03, today, last 7 days or 2024-01-01..2024-03-25"

Days = tuple[datetime.date, datetime.date]


def dicom_dates(text: str, today: datetime.date | None = None) -> str:
    """Return a date or a range as DICOM matches it: YYYYMMDD, or two of them around a dash."""
    today = today or datetime.date.today()
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if recent := re.fullmatch(r"(?:last|past) ([1-9][0-9]{0,3}) days?", text):
        return f"{today - datetime.timedelta(int(recent[1]) - 1):%Y%m%d}-{today:%Y%m%d}"
    ends = text.split("-") if _DICOM_RANGE.fullmatch(text) else _RANGE.split(text)
    if len(ends) == 1 and text.startswith(("since ", "from ")):
        ends.append("")
    ends = [re.sub(r"^(since|from) ", "", end).strip() for end in ends]
    if len(ends) > 2 or not any(ends):
        raise _not_a_date()
    first = f"{_days(ends[0], today)[0]:%Y%m%d}" if ends[0] else ""
    last = f"{_days(ends[-1], today)[1]:%Y%m%d}" if ends[-1] else ""
    if first and last and first > last:
        raise InputError("the range of dates ends before it starts")
    return first if first == last else f"{first}-{last}"


def _not_a_date() -> InputError:
    return InputError(f"the date is not understood; write it like {_EXAMPLES}")


def _days(text: str, today: datetime.date) -> Days:
    """Return the first and last day of a day, a month or a year."""
    if text in ("today", "yesterday"):
        day = today - datetime.timedelta(text == "yesterday")
        return day, day
    if re.fullmatch(r"[0-9]{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    text = re.sub(r"(?<=[0-9])(st|nd|rd|th)\b|\bof\b|[-/.,年月日]", " ", text)
    year, *rest = _year_month_day(re.findall(r"[0-9]+|[^0-9\s]+", text))
    try:
        if not 1800 <= year < 2200:
            raise _not_a_date()
        if len(rest) == 2:
            day = datetime.date(year, *rest)
            return day, day
        first, last = (rest[0], rest[0]) if rest else (1, 12)
        return datetime.date(year, first, 1), datetime.date(year, last, calendar.monthrange(year, last)[1])
    except InputError:
        raise
    except ValueError as error:
        raise InputError("the date does not exist in the calendar") from error


def _year_month_day(words: list[str]) -> list[int]:
    """Return the year, and then the month and the day if they are given."""
    numbers = [word for word in words if re.fullmatch(r"[0-9]{1,2}|[0-9]{4}", word)]
    months = [n for word in words for n, name in enumerate(_MONTHS, 1) if word[2:] and name.startswith(word)]
    years = [int(word) for word in numbers if len(word) == 4]
    small = [int(word) for word in numbers if len(word) < 4]
    if len(numbers) + len(months) != len(words) or not 0 < len(words) <= 3 or len(months + years) > 2:
        raise _not_a_date()
    if len(years) != 1:
        raise InputError("the date is ambiguous: give one year, with four digits, as in 2024-03-25")
    if len(small) < 2 or len(words[0]) == 4:
        return [*years, *months, *small]
    if len(words[2]) != 4:
        raise _not_a_date()
    if small[0] != small[1] and max(small) <= 12:
        raise InputError(
            "the date is ambiguous: the day and the month could be either way round; "
            "write it like 2024-03-05 or 5 March 2024"
        )
    return [*years, *sorted(small)]
