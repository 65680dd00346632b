import pytest

from echolume import InputError
from echolume.spectrum.nuclides import (
    cascades,
    half_life,
    line_from_text,
    main_lines,
    nuclide_from_text,
    nuclides,
)
from echolume.spectrum.sources import COMPANIONS, SOURCES, table_names
from support.spectrum_samples import manifest

YEAR = 365.25 * 86400


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("661,7", (661.7, "")),
        ("1.46 MeV", (1460, "")),
        ("137Cs", (661.66, "Cs-137")),
        ("ba 133 356", (356.01, "Ba-133")),
        ("co60 1173", (1173.23, "Co-60")),
        ("Co-60 2505.7 keV", (2505.7, "Co-60")),
        ("Eu-152 963.5", (964.08, "Eu-152")),  # Not the faint line at 963.4.
        ("pa234m 1001", (1001.03, "Pa-234m")),
    ],
)
def test_lines_are_understood_as_people_type_them(text, expected):
    assert line_from_text(text) == expected


@pytest.mark.parametrize(
    ("text", "message"), [("Co-60", "1173.23, 1332.49"), ("1,173", "decimals or thousands")]
)
def test_an_ambiguous_line_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        line_from_text(text)


def test_every_line_reads_back_from_its_own_label():
    for lines in nuclides().values():
        assert all(line_from_text(str(line)) == (line.energy, line.nuclide) for line in lines)
    for text in ("Xx-12", "0", "-5", "Cs-137 big"):
        with pytest.raises(InputError, match="neither an energy"):
            line_from_text(text)


def test_nuclides_have_names_and_half_lives():
    assert [nuclide_from_text(text) for text in ("60co", " tc 99m ")] == ["Co-60", "Tc-99m"]
    assert half_life("Co-60") == pytest.approx(5.271 * YEAR, rel=1e-3)
    assert half_life("Tc-99m") == pytest.approx(6.007 * 3600, rel=1e-3)
    for refused in (lambda: nuclide_from_text("Co-60 1173"), lambda: half_life("Annihilation")):
        with pytest.raises(InputError, match="no nuclide in the table"):
            refused()


def test_the_table_holds_what_the_sources_need():
    assert all(half_life(name) > 0 for name in table_names())
    assert {name for others in COMPANIONS.values() for name in others} <= {source.name for source in SOURCES}
    for name, lines in nuclides().items():
        energies = [line.energy for line in lines]
        assert energies == sorted(energies)
        assert all(0 < line.intensity <= 200 for line in lines)
        assert all(first in energies and second in energies for first, second, _ in cascades(name))


@pytest.mark.parametrize("row", manifest(), ids=lambda row: row["file"])
def test_the_samples_known_lines_are_offered_for_calibrating(row):
    if "known_lines_keV" not in row:
        pytest.skip("needs the samples: set ECHOLUME_SAMPLES to their folder")
    offered = [line.energy for line in main_lines()]
    for word in row["known_lines_keV"].replace(",", " ").replace(";", " ").split():
        if "." in word:
            assert min(abs(energy - float(word)) for energy in offered) < 0.1
