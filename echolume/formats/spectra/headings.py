"""What each column of a spectrum's table holds."""

import re

import numpy as np

from echolume.errors import InputError
from echolume.formats.axes import steps_evenly, words_of
from echolume.formats.tables.reading import Table
from echolume.formats.tables.separators import mostly_one_way

# Each must be a whole word of the heading. The first that is found is the column's meaning.
_WORDS = {
    "other": r"(counts?|[xy])?(err|errors?|errs)(counts?)?|erreur|\w*fehler|unc|uncert\w*|sigmas?"
    r"|std(ev|dev|err)?|sd|variance|unfolded|continuum|refolded|residuals?|fwhm|widths?|cumulative",
    "background": r"back(g\w*)?|(bk?gd?|bkgnd|bck?g)(counts?)?|(unter|hinter)grund\w*",
    "counts": r"(raw|net|gross|total|n)?counts?(rate)?|cts|cnts?|cp[sm]|data|intens\w*|rates?|events"
    r"|\w*impuls\w*|coups|cuentas|conteggi|\w*zahl(rate|ung|ungen)?|^[yn]$",
    "energy": r"\w*energ\w*|e?[km]?ev|^e$",
    "channel": r"channels?|chan|chn?|chnl|[ck]anal(e|nummer|nr)?|bins?|index|adc|^no|^nr",
}
_UNNAMED = re.compile(r"(x|[a-d]|(col|column|v|var|field|unnamed)? ?\d*)").fullmatch
# These do not say what is in the column: a divisor, where it came from, its step, a subtracted background.
_ASIDE = re.compile(
    r"\bper \w+|\b(?<=energy )(of|from) channels?|\bwidth \d.*"
    r"|\b(no|without|minus|less) (background|bk?g)|\b(background|bk?g) (sub|corr|rem|free)\w*"
)
_PLAIN_ENERGY = re.compile(rf"\b({_WORDS['energy']}|{_WORDS['channel']}|e|in|of|calibrated)\b ?")
_RATE = re.compile(r"\b(cp[sm]|\w*rates?|(per|counts|cts) (s|sec|second|min|minute|[km]ev))\b").search


def is_unnamed(heading: str) -> bool:
    return bool(_UNNAMED(words_of(heading)))


def is_rate(heading: str) -> bool:
    return bool(_RATE(words_of(heading)))


def energy_unit(heading: str) -> str | None:
    unit = re.search(r"\b(?:energy|e)??([km]?ev)\b", words_of(heading))
    return unit[1] if unit else None


def energy_edge(heading: str) -> str | None:
    """Gives "lower" or "upper". A word such as "to" or "left" names an edge only where it stands alone."""
    words = _PLAIN_ENERGY.sub("", _ASIDE.sub("", words_of(heading))).strip()
    if re.search(r"\bupper\b|^(high|hi|e?max|end|right|to|stop)( edges?| limit| bound\w*)?$", words):
        return "upper"
    if re.search(r"\b(lower|edges?)\b|^(low|lo|e?min|start|left|from)( limit| bound\w*)?$", words):
        return "lower"
    return None


def meanings_of(table: Table) -> list[str]:
    """By its heading, or else by how its numbers run: a key of `_WORDS`, "axis", "unnamed" or "unknown"."""
    meanings = [_meaning(name, values) for name, values in zip(table.names, table.values.T, strict=True)]
    if len(meanings) == 1:
        values = table.values[:, 0]
        if meanings[0] != "counts" and mostly_one_way(values) and values[-1] > values[0]:
            raise InputError(
                "its only column rises steadily, as channels or energies do; the counts are missing"
            )
        return ["counts"]
    for column, values in enumerate(table.values.T):
        if meanings[column] in ("unnamed", "unknown") and mostly_one_way(values):
            numbers = np.median(abs(np.diff(values))) == 1 and values[0] == round(values[0])
            meanings[column] = "channel" if numbers else "axis"
    if "counts" not in meanings:
        left = [column for column, meaning in enumerate(meanings) if meaning in ("unnamed", "unknown")]
        has_axis = bool({"energy", "channel", "axis"} & set(meanings))
        named = all(meanings[column] == "unknown" for column in left)
        if has_axis and (len(left) == 1 or named):
            meanings = ["counts" if column in left else meaning for column, meaning in enumerate(meanings)]
    if "counts" not in meanings:  # Errors are fractions, so "Counts (Cs-137 std)" holds counts.
        for column, name in enumerate(table.names):
            said = meanings[column] == "other" and _has(words_of(name), "counts")
            if said and _is_whole(table.values[:, column]) and not mostly_one_way(table.values[:, column]):
                meanings[column] = "counts"
    if not {"counts", "background"} & set(meanings):
        raise InputError(
            f"it is unclear which of its {len(meanings)} columns holds the counts; "
            "head the columns with their meanings: channel, energy (keV), counts"
        )
    return meanings


def _meaning(heading: str, values: np.ndarray) -> str:
    if heading.strip() == "#":
        return "channel"
    words = _ASIDE.sub("", words_of(heading)).strip()
    found = [meaning for meaning in _WORDS if _has(words, meaning)]
    if not found:
        return "unnamed" if is_unnamed(heading) else "unknown"
    if found[0] in ("counts", "background") and steps_evenly(values, 0.9):  # As in "Energy data", or "N".
        found = [meaning for meaning in found if meaning in ("energy", "channel")] or found
        found = ["channel"] if words == "n" else found
    if found[0] in ("energy", "channel") and _scatters(values):
        return "unknown"  # As in "Bin content", "Energy spectrum" or "Cs-137 662 keV".
    if found[0] == "energy" and not energy_unit(heading):
        if re.search(r"\b(ch|chn|channels?|adc)$", words):
            return "channel" if _is_whole(values) else "axis"
        if re.search(r"\b(uncalibrated|a u|au|arb\w*|m?v|j|nm)\b", words):
            return "axis"
    return found[0]


def _has(words: str, meaning: str) -> bool:
    return bool(re.search(rf"\b({_WORDS[meaning]})\b", words))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _scatters(values: np.ndarray) -> bool:
    """Whether it goes up and down as counts do, and is no axis of a sheet that was sorted by them."""
    values = values[np.isfinite(values)]
    if len(values) < 3 or min((values[1:] > values[:-1]).mean(), (values[1:] < values[:-1]).mean()) < 0.02:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(np.sort(values))
        return bool((abs(np.log(steps / np.median(steps))) < 1).mean() < 0.9)
