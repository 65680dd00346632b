"""The sources that a spectrum may show: single nuclides, decay chains, and fluorescence."""

from typing import NamedTuple

ANNIHILATION = "Annihilation"
# The table's name for an element's X-rays: its symbol, and the nuclide whose decay gives their values.
FLUORESCENCE = {
    "Lead X-rays": ("Pb", "Bi-207"),
    "Tungsten X-rays": ("W", "Ta-182"),
    "Uranium X-rays": ("U", "Np-236"),
}

# The odds that a spectrum shows each nuclide, before it is looked at. They are judged, not measured.
_ODDS = {
    0.3: "K-40 Cs-137",
    0.1: "Co-60 Am-241 Ba-133 Na-22 Eu-152",
    0.02: "Co-57 Mn-54 Tc-99m I-131 Cs-134 Eu-154 Lu-176 La-138",
    0.01: "Cd-109 Zn-65 Y-88 Bi-207 Ir-192 Sb-125 Eu-155 Lu-177",
    0.004: """Be-7 Na-24 Cr-51 Fe-59 Co-58 Ga-67 Se-75 Sr-85 Mo-99 In-111 Sn-113 I-123 I-125 Xe-133 Ce-139
        Sm-153 Tl-201 Hg-203 Au-198 Ag-110m Ru-106 Ce-144 Mn-56 Ho-166m Pb-210 Pu-239""",
    0.001: """Al-26 Ar-41 K-42 Ti-44 Sc-46 Sc-47 V-48 Mn-52 Co-56 Ni-57 Cu-64 Cu-67 Ga-66 Ge-68 As-76 Br-82
        Kr-85 Sr-82 Rb-86 Zr-89 Nb-94 Nb-95 Ru-103 Ag-108m In-116m Sn-117m Sb-122 Sb-124 Te-123m
        I-124 I-129 I-133 Xe-131m Xe-133m Xe-135 Cs-136 La-140 Ce-141 Nd-147 Gd-153 Tb-160 Tb-161 Ho-166
        Yb-169 Tm-170 Lu-177m Hf-181 Ta-182 W-187 Re-186 Re-188 Pb-203 Pa-231 U-237 Np-239 Pu-238 Pu-240
        Pu-241 Cm-243 Cf-249""",
    0.0: "F-18 Ga-68",  # They give little but annihilation, so only the user can name them.
}
COMMONNESS = {name: odds for odds, names in _ODDS.items() for name in names.split()}


class Source(NamedTuple):
    """Nuclides that come together, with their decays for each of the first one's.

    The `loose` ones are often out of equilibrium, so their strength says little.
    """

    name: str
    odds: float
    members: dict[str, float]
    loose: tuple[str, ...] = ()


def _chain(name: str, odds: float, members: str, loose: str = "") -> Source:
    # Only these are reached through a branch of their chain.
    branches = {"Tl-208": 0.3593, "Tl-209": 0.0209, "Pa-234": 0.0015}
    shares = {member: branches.get(member, 1.0) for member in f"{members} {loose}".split()}
    return Source(name, odds, shares, tuple(loose.split()))


CHAINS = (
    _chain("Ra-226", 0.3, "Pb-214 Bi-214", "Ra-226"),
    _chain("Th-232", 0.25, "Ac-228 Th-228 Ra-224 Pb-212 Bi-212 Tl-208"),
    _chain("Th-228", 0.02, "Th-228 Ra-224 Pb-212 Bi-212 Tl-208"),
    _chain("Ra-228", 0.002, "Ac-228"),
    _chain("U-238", 0.04, "Th-234 Pa-234m", "Pa-234 U-234"),
    _chain("U-235", 0.02, "U-235", "Th-231"),
    _chain("Ac-227", 0.004, "Ra-223 Rn-219 Pb-211 Bi-211", "Th-227"),
    _chain("Np-237", 0.004, "Np-237 Pa-233"),
    _chain("Ac-225", 0.001, "Ac-225 Fr-221 Bi-213 Tl-209"),
    _chain("Am-243", 0.001, "Am-243 Np-239"),
    _chain("Ba-140", 0.001, "Ba-140 La-140"),
    _chain("Zr-95", 0.002, "Zr-95", "Nb-95"),
    _chain("Te-132", 0.001, "Te-132 I-132"),
)
SOURCES = (
    *CHAINS,
    *(Source(name, odds, {name: 1.0}) for name, odds in COMMONNESS.items() if odds),
    Source(ANNIHILATION, 0.3, {ANNIHILATION: 1.0}),
    *(Source(name, 0.3 if name == "Lead X-rays" else 0.003, {name: 1.0}) for name in FLUORESCENCE),
)
# Sources that make others likely: the odds of the second, once the first is found.
COMPANIONS = {
    "Ra-226": {"Pb-210": 0.3, "U-238": 0.2, "U-235": 0.05, "Th-232": 1.0, "K-40": 2.0},
    "Th-232": {"Ra-226": 1.0, "K-40": 2.0, "Tungsten X-rays": 0.1},  # As in welding electrodes.
    "Th-228": {"Ra-228": 2.0},
    "Ra-228": {"Th-228": 2.0},
    "K-40": {"Ra-226": 1.0, "Th-232": 1.0},
    "U-238": {"U-235": 2.0, "Uranium X-rays": 0.5},
    "U-235": {"U-238": 1.0, "Uranium X-rays": 0.5},
    "Pu-239": {"Am-241": 2.0, "Pu-240": 0.5, "Pu-241": 0.5, "Pu-238": 0.3, "U-237": 0.5, "Uranium X-rays": 1},
    "Eu-152": {"Eu-154": 0.1},
    "Eu-154": {"Eu-155": 0.3},
}


def table_names() -> set[str]:
    """Return the nuclides that the table of lines must hold."""
    return {*COMMONNESS, *(member for chain in CHAINS for member in chain.members)}
