"""What the measured spectra are known to show, and how a user would calibrate those that need it."""

from typing import NamedTuple

from echolume import calibrate

# Any spectrum may show these, from the room.
NATURAL = {"K-40", "Ra-226", "Pb-214", "Bi-214", "Ac-228", "Ra-224", "Pb-212", "Bi-212", "Tl-208"}


class Sample(NamedTuple):
    file: str
    sources: set[str]
    points: tuple = ()

    def calibration(self, spectrum):
        return calibrate(spectrum, self.points) if self.points else None

    def __str__(self):
        return self.file + (", calibrated" if self.points else "")


LABORATORY = {"Ba-133", "Cs-137", "Co-60"}
SAMPLES = (
    Sample("eu152.txt", {"Eu-152"}),
    Sample("co60.txt", {"Co-60"}),
    Sample("Ba133_a.xml", {"Ba-133"}),
    Sample("data_am241.n42", {"Am-241"}),
    Sample("example2.json", {"Lu-176"}),
    Sample("8H4275.Chn", {"Eu-154", "Eu-155", "Sb-125"}),
    Sample("gui_test_data_cebr_cal.csv", {"Cs-137", "Co-60"}),
    Sample("gui_test_data_lab_sources.cnf", LABORATORY),
    Sample(
        "gui_test_data_lab_sources.cnf",
        LABORATORY,
        ((382, "Ba-133 356"), (712, "Cs-137"), (1428, "Co-60 1332")),
    ),
    Sample("SGM102432.spe", {"Ba-133", "Cs-137"}, ((600, "Ba-133 356"), (1090, "Cs-137"))),
    Sample("LaBr.TKA", {"K-40", "Bi-214", "Tl-208"}, ((494, "K-40"), (877, "Tl-208 2614.5"))),
)
