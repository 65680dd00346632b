"""The settings for reconstructing signals, images and RF lines."""

from dataclasses import dataclass
from typing import Any

from echolume.formats.lines.geometry import SOUND_SPEED
from echolume.parameters import Choice, Number, Switch, check_fields, setting


def _number(default: float | None, label: str, help: str, **options: Any) -> Any:
    """Declare a numeric field, which is optional if its default is None."""
    return setting(default, Number(label=label, help=help, optional=default is None, **options))


def _count(
    default: int | None, label: str, help: str, limits: tuple[int, int], useful: tuple[int, int]
) -> Any:
    return _number(default, label, help, limits=limits, useful=useful, whole=True, logarithmic=useful[0] > 0)


def _choice(label: str, help: str, options: dict[str, str]) -> Any:
    """Declare a field whose default is its first option."""
    return setting(next(iter(options)), Choice(label=label, help=help, options=options))


def _seed() -> Any:
    return _count(0, "Seed", "The same seed gives the same random choices.", (0, 2**31 - 1), (0, 50))


def _noise() -> Any:
    help = "The noise of a generated example: a share of the measurements' RMS, or of the strongest echo."
    return _number(0.02, "Noise", help, limits=(0, 2), useful=(0, 0.3), shown_as_percent=True)


class _Checked:
    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True, kw_only=True)
class ProblemSettings(_Checked):
    """How a problem is generated."""

    m: int = _count(128, "Measurements, m", "The rows of the sensing matrix.", (1, 16_384), (8, 2048))
    n: int = _count(512, "Length, n", "The samples of the signal.", (2, 65_536), (16, 8192))
    k: int = _count(16, "Non-zeros, k", "The coefficients that are not zero.", (1, 16_384), (1, 512))
    noise: float = _noise()
    seed: int = _seed()
    matrix: str = _choice(
        "Sensing matrix",
        "Normal entries, entries of ±1, or random rows of the DCT.",
        {"gaussian": "Gaussian", "bernoulli": "Bernoulli", "dct": "Partial DCT"},
    )
    basis: str = _choice(
        "Sparse in",
        "The signal is sparse in its samples, in the DCT, or in Daubechies' four-tap wavelet.",
        {"samples": "Its samples", "dct": "The DCT", "wavelet": "Wavelets"},
    )


@dataclass(frozen=True, kw_only=True)
class StopSettings(_Checked):
    """When a pursuit stops. By default, it does where further atoms would only fit noise."""

    sparsity: int | None = _count(
        None, "Most atoms", "A signal stops at this many atoms.", (1, 65_536), (1, 512)
    )
    tolerance: float | None = _number(
        None,
        "Tolerance",
        "A signal stops when its residual is down to this share of it.",
        limits=(0, 1),
        useful=(1e-6, 0.5),
        logarithmic=True,
    )
    until_noise: bool = setting(
        False,
        Switch(
            label="Always stop at the noise",
            help="Stops where further atoms would only fit noise, as it always does without a limit.",
        ),
    )
    nonnegative: bool = setting(
        False,
        Switch(
            label="No negative coefficients",
            help="For mixtures, such as of spectra. It also tells alike atoms apart much better.",
        ),
    )

    @property
    def stops_at_noise(self) -> bool:
        return self.until_noise or (self.sparsity is None and self.tolerance is None)


@dataclass(frozen=True, kw_only=True)
class ImageSettings(_Checked):
    """How a picture is sampled and restored."""

    sampling: str = _choice(
        "Sampling",
        "Keeps random pixels or random columns, or takes random sums of each block's pixels.",
        {"pixels": "Random pixels", "lines": "Scan lines", "blocks": "Sensed blocks"},
    )
    keep: float = _number(
        0.5,
        "Kept",
        "The samples that are kept, as a share of the pixels.",
        limits=(0.02, 0.99),
        useful=(0.1, 0.9),
        shown_as_percent=True,
    )
    seed: int = _seed()
    atoms: str = _choice(
        "Dictionary",
        "An overcomplete DCT, or atoms that K-SVD learns from the clip's other frames.",
        {"dct": "DCT", "learnt": "Learnt (K-SVD)"},
    )
    patch: int = _number(
        12,
        "Patch",
        "The side of a patch. Larger ones bridge wider gaps, and take longer.",
        unit="px",
        limits=(4, 24),
        useful=(4, 16),
        whole=True,
    )
    detail: float = _number(
        0.4,
        "Detail",
        "The atoms that a patch gets, as a share of its known samples.",
        limits=(0.01, 1),
        useful=(0.05, 0.8),
        shown_as_percent=True,
    )


@dataclass(frozen=True, kw_only=True)
class EchoSettings(_Checked):
    """How RF lines are read or simulated, and their reflectors found."""

    sampling_rate: float | None = _number(
        None,
        "Sampling rate",
        "The lines' sampling rate. Unless given, it is the file's `fs`, or comes from its times.",
        unit="MHz",
        limits=(0.01, 10_000),
        useful=(20, 200),
        logarithmic=True,
    )
    frequency: float | None = _number(
        None,
        "Frequency",
        "The pulse's centre frequency. Unless given, it is estimated from the lines.",
        unit="MHz",
        limits=(0.01, 2000),
        useful=(1, 15),
        logarithmic=True,
    )
    bandwidth: float | None = _number(
        None,
        "Bandwidth",
        "The pulse's width at −6 dB, as a share of its frequency. Unless given, it is estimated.",
        limits=(0.05, 1.5),
        useful=(0.2, 1.2),
        shown_as_percent=True,
    )
    sound_speed: float = _number(
        SOUND_SPEED,
        "Speed of sound",
        "It turns times into depths: 1540 in soft tissue, 1480 in water, 5900 in steel.",
        unit="m/s",
        limits=(100, 20_000),
        useful=(1400, 1700),
    )
    dynamic_range: float = _number(
        40.0,
        "Range",
        "Echoes this far below the strongest of their line are ignored, as are those lost in noise.",
        unit="dB",
        limits=(1, 100),
        useful=(10, 60),
    )
    pairs: bool = setting(
        True,
        Switch(
            label="Resolve close pairs",
            help="Outside speckle, also tries each echo as two, down to a fifth of a pulse's width apart.",
        ),
    )
    lines_in: str = _choice(
        "A line is",
        "How a matrix holds its lines. Unless given, time runs along its longer side.",
        {"auto": "The longer side", "columns": "A column", "rows": "A row"},
    )
    separation: float = _number(
        0.6,
        "Pair apart",
        "In a simulated line, the distance of the closest two echoes, in pulse widths at −6 dB.",
        unit="widths",
        limits=(0.05, 5),
        useful=(0.2, 2),
    )
    noise: float = _noise()
    seed: int = _seed()
