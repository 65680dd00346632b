import pytest

from echolume import InputError, read_spectrum
from echolume.spectrum.analysis import Request, analyse
from echolume.spectrum.nuclides import ObservedPeak, all_lines, line_from_text, suggest
from support.spectrum_samples import spectrum_sample


def best(*peaks):
    """In a scintillator that would show any peak of 100 counts."""
    seen = [ObservedPeak(energy, 1.8 * energy**0.5, area) for energy, area in peaks]
    return [lines[0].nuclide if lines else None for lines in suggest(seen, lambda _: 100)]


def test_companions_outweigh_nearness():
    assert best((122.5, 1e5), (136.5, 1e4))[0] == "Co-57"
    europium = [(244.7, 19e3), (344.3, 52e3), (778.9, 13e3), (964.1, 12e3), (1100, 20e3), (1408, 12e3)]
    assert best((122.1, 1e5), *europium)[0] == "Eu-152"
    assert best((511, 1e5), (1274.5, 25e3)) == ["Na-22", "Na-22"]
    assert best((511, 1e5)) == ["Annihilation"]


def test_a_line_whose_strong_companion_is_missing_is_not_suggested():
    assert best((1332.5, 1e5)) == [None]
    assert best((1173.2, 1e5), (1332.5, 9e4)) == ["Co-60", "Co-60"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("8H4275.Chn", {86.5: "Eu-155", 123.1: "Eu-154", 427.9: "Sb-125", 1274.4: "Eu-154"}),
        ("eu152.txt", {121.8: "Eu-152", 778.9: "Eu-152", 1408: "Eu-152"}),
        ("co60.txt", {1173.2: "Co-60", 1332.5: "Co-60"}),
        ("data_am241.n42", {59.5: "Am-241"}),
    ],
)
def test_real_sources_are_named(name, expected):
    peaks = analyse(Request(spectrum=read_spectrum(spectrum_sample(name))), backend="cpu").peaks
    for energy, nuclide in expected.items():
        assert min(peaks, key=lambda peak: abs(peak.energy - energy)).suggestions[0].nuclide == nuclide


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("661,7", (661.7, "")),
        ("1.46 MeV", (1460, "")),
        ("137Cs", (661.66, "Cs-137")),
        ("ba 133 356", (356.01, "Ba-133")),
        ("co60 1173", (1173.23, "Co-60")),
        ("Co-60 2505.7 keV", (2505.7, "Co-60")),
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
    assert all(line_from_text(str(line)) == (line.energy, line.nuclide) for line in all_lines())
    for text in ("Xx-12", "0", "-5", "Cs-137 big"):
        with pytest.raises(InputError, match="neither an energy"):
            line_from_text(text)
