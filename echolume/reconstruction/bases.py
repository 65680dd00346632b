"""Orthonormal bases, as transforms along the last axis."""

import numpy as np

_ROOT = np.sqrt(3)
_LOW = np.array([1 + _ROOT, 3 + _ROOT, 3 - _ROOT, 1 - _ROOT]) / np.sqrt(32)
_HIGH = _LOW[::-1] * [1, -1, 1, -1]
_SHORTEST = 8


def analyse(values: np.ndarray, basis: str) -> np.ndarray:
    """From samples to coefficients."""
    if basis == "dct":
        from scipy.fft import dct

        return dct(values, norm="ortho")
    result = values.copy()
    for length in _levels(values.shape[-1]) if basis == "wavelet" else ():
        shifted = [np.roll(result[..., :length], 1 - tap, -1)[..., ::2] for tap in range(4)]
        halves = [
            sum(weight * part for weight, part in zip(taps, shifted, strict=True)) for taps in (_LOW, _HIGH)
        ]
        result[..., :length] = np.concatenate(halves, axis=-1)
    return result


def synthesise(coefficients: np.ndarray, basis: str) -> np.ndarray:
    if basis == "dct":
        from scipy.fft import idct

        return idct(coefficients, norm="ortho")
    result = coefficients.copy()
    for length in _levels(result.shape[-1])[::-1] if basis == "wavelet" else ():
        low, high = np.split(result[..., :length].copy(), 2, axis=-1)
        result[..., :length] = 0
        for tap in range(4):
            result[..., (np.arange(0, length, 2) + tap - 1) % length] += _LOW[tap] * low + _HIGH[tap] * high
    return result


def _levels(length: int) -> list[int]:
    """The transform is periodic. At each level, an odd last sample stays as it is."""
    return [length - length % 2, *_levels(length // 2)] if length >= _SHORTEST else []
