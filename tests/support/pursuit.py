"""OMP as the textbooks give it: a least-squares fit at every step, in double precision."""

import numpy as np
from scipy.linalg import lstsq


def plain_omp(dictionary, signal, sparsity, tolerance=0.0, weights=1.0):
    """The support in order of choice, the coefficients, and the relative residuals."""
    wide = np.result_type(dictionary, signal, float)
    dictionary, signal = np.asarray(dictionary, wide), np.asarray(signal, wide)
    lengths = np.linalg.norm(dictionary, axis=0)
    units = dictionary / np.where(lengths > 0, lengths, 1)
    support, values, residual, history = [], np.zeros(0), signal, [1.0]
    while len(support) < sparsity and history[-1] > max(tolerance, 1e-13):
        scores = np.abs(residual @ units.conj()) * weights
        scores[support] = -1
        support.append(int(scores.argmax()))
        values = lstsq(units[:, support], signal, lapack_driver="gelsy", check_finite=False)[0]
        residual = signal - units[:, support] @ values
        history.append(np.linalg.norm(residual) / np.linalg.norm(signal))
    return support, values / lengths[support], history


def sparse_problem(m, n, k, batch, seed=0, noise=0.0):
    random = np.random.default_rng(seed)
    dictionary, truth = random.standard_normal((m, n)) / np.sqrt(m), np.zeros((n, batch))
    for column in truth.T:
        column[random.choice(n, k, replace=False)] = random.choice([-1, 1], k) * random.uniform(0.5, 2, k)
    return dictionary, dictionary @ truth + noise * random.standard_normal((m, batch)), truth


def overlapping_spectra(width, count=40):
    """Gaussian bands of one width, evenly spaced; or, without a width, three random bands to a spectrum."""
    axis = np.linspace(0, 1, 200)[:, None]
    if width:
        return np.exp(-0.5 * ((axis - np.linspace(0.05, 0.95, count)) / width) ** 2)
    random = np.random.default_rng(1)
    heights, centres, widths = (
        random.uniform(*span, (3, 1, count)) for span in ((0.2, 1), (0, 1), (0.05, 0.2))
    )
    return (heights * np.exp(-0.5 * ((axis - centres) / widths) ** 2)).sum(axis=0)


def mixtures(library, k, batch, noise=0.0, seed=0):
    """Signals of `k` atoms in positive amounts, and those amounts."""
    random = np.random.default_rng(seed)
    truth = np.zeros((library.shape[1], batch))
    for column in truth.T:
        column[random.choice(len(column), k, replace=False)] = random.uniform(0.3, 1, k)
    return library @ truth + noise * random.standard_normal((len(library), batch)), truth
