"""The settings of the three jobs."""

from dataclasses import dataclass
from typing import Any

from echolume.parameters import Choice, Number, Switch, check_fields, setting


def _count(
    default: int | None, label: str, help: str, limits: tuple[int, int], useful: tuple[int, int]
) -> Any:
    number = Number(
        label=label,
        help=help,
        limits=limits,
        useful=useful,
        whole=True,
        logarithmic=useful[0] > 0,
        optional=default is None,
    )
    return setting(default, number)


def _seed() -> Any:
    return _count(0, "Seed", "The same seed gives the same random choices.", (0, 2**31 - 1), (0, 50))


def _noise() -> Any:
    help = "The noise of a generated example: a share of the measurements' RMS, or of the strongest echo."
    return setting(
        0.02, Number(label="Noise", help=help, limits=(0, 2), useful=(0, 0.3), shown_as_percent=True)
    )


class _Checked:
    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True, kw_only=True)
class ProblemSettings(_Checked):
    """A generated problem."""

    m: int = _count(128, "Measurements, m", "The rows of the sensing matrix.", (1, 16_384), (8, 2048))
    n: int = _count(512, "Length, n", "The samples of the signal.", (2, 65_536), (16, 8192))
    k: int = _count(16, "Non-zeros, k", "The coefficients that are not zero.", (1, 16_384), (1, 512))
    noise: float = _noise()
    seed: int = _seed()
    matrix: str = setting(
        "gaussian",
        Choice(
            label="Sensing matrix",
            help="Normal entries, entries of ±1, or random rows of the DCT.",
            options={"gaussian": "Gaussian", "bernoulli": "Bernoulli", "dct": "Partial DCT"},
        ),
    )
    basis: str = setting(
        "samples",
        Choice(
            label="Sparse in",
            help="The signal is sparse as it stands, in the DCT, or in Daubechies' wavelet of four taps.",
            options={"samples": "Its samples", "dct": "The DCT", "wavelet": "Wavelets"},
        ),
    )


@dataclass(frozen=True, kw_only=True)
class StopSettings(_Checked):
    """With neither, a signal stops where further atoms fit no more than they would of noise."""

    sparsity: int | None = _count(
        None, "Most atoms", "A signal stops at this many atoms.", (1, 65_536), (1, 512)
    )
    tolerance: float | None = setting(
        None,
        Number(
            label="Tolerance",
            help="A signal stops when its residual is down to this share of it.",
            limits=(0, 1),
            useful=(1e-6, 0.5),
            logarithmic=True,
            optional=True,
        ),
    )


@dataclass(frozen=True, kw_only=True)
class ImageSettings(_Checked):
    sampling: str = setting(
        "pixels",
        Choice(
            label="Sampling",
            help="Keeps random pixels or random columns, or takes random sums of each block's pixels.",
            options={"pixels": "Random pixels", "lines": "Scan lines", "blocks": "Sensed blocks"},
        ),
    )
    keep: float = setting(
        0.5,
        Number(
            label="Kept",
            help="The samples that are kept, as a share of the pixels.",
            limits=(0.02, 0.99),
            useful=(0.1, 0.9),
            shown_as_percent=True,
        ),
    )
    seed: int = _seed()
    atoms: str = setting(
        "dct",
        Choice(
            label="Dictionary",
            help="An overcomplete DCT, or atoms that K-SVD learns from the clip's other frames.",
            options={"dct": "DCT", "learnt": "Learnt (K-SVD)"},
        ),
    )
    patch: int = setting(
        12,
        Number(
            label="Patch",
            help="The side of a patch. Larger ones bridge wider gaps, and take longer.",
            unit="px",
            limits=(4, 24),
            useful=(4, 16),
            whole=True,
        ),
    )
    detail: float = setting(
        0.4,
        Number(
            label="Detail",
            help="The atoms that a patch gets, as a share of its known samples.",
            limits=(0.01, 1),
            useful=(0.05, 0.8),
            shown_as_percent=True,
        ),
    )


@dataclass(frozen=True, kw_only=True)
class EchoSettings(_Checked):
    sampling_rate: float | None = setting(
        None,
        Number(
            label="Sampling rate",
            help="Of the lines. Unless given, it is the file's `fs`, or comes from its times.",
            unit="MHz",
            limits=(0.01, 10_000),
            useful=(20, 200),
            logarithmic=True,
            optional=True,
        ),
    )
    frequency: float | None = setting(
        None,
        Number(
            label="Frequency",
            help="The pulse's centre frequency. Unless given, it is estimated from the lines.",
            unit="MHz",
            limits=(0.01, 2000),
            useful=(1, 15),
            logarithmic=True,
            optional=True,
        ),
    )
    bandwidth: float | None = setting(
        None,
        Number(
            label="Bandwidth",
            help="The pulse's width at −6 dB, as a share of its frequency. Unless given, it is estimated.",
            limits=(0.05, 1.5),
            useful=(0.2, 1.2),
            shown_as_percent=True,
            optional=True,
        ),
    )
    dynamic_range: float = setting(
        40.0,
        Number(
            label="Range",
            help="Echoes this far below the strongest of their line are ignored, as are those lost in noise.",
            unit="dB",
            limits=(1, 100),
            useful=(10, 60),
        ),
    )
    pairs: bool = setting(
        True,
        Switch(
            label="Resolve close pairs",
            help="Where OMP leaves a small cluster, tries every one or two reflectors in its place.",
        ),
    )
    lines_in: str = setting(
        "auto",
        Choice(
            label="A line is",
            help="How a matrix holds its lines. Unless given, time runs along its longer side.",
            options={"auto": "The longer side", "columns": "A column", "rows": "A row"},
        ),
    )
    separation: float = setting(
        0.6,
        Number(
            label="Pair apart",
            help="In a simulated line, the distance of the closest two echoes, in pulse widths at −6 dB.",
            unit="widths",
            limits=(0.05, 5),
            useful=(0.2, 2),
        ),
    )
    noise: float = _noise()
    seed: int = _seed()
