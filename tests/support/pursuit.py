"""OMP as the textbooks give it: a least-squares fit at every step, in float64."""

import numpy as np


def plain_omp(dictionary, signal, sparsity, tolerance=0.0, weights=1.0):
    """The support in order of choice, the coefficients, and the relative residuals."""
    dictionary, signal = np.asarray(dictionary, float), np.asarray(signal, float)
    lengths = np.linalg.norm(dictionary, axis=0)
    units = dictionary / np.where(lengths > 0, lengths, 1)
    support, values, residual, history = [], np.zeros(0), signal, [1.0]
    while len(support) < sparsity and history[-1] > max(tolerance, 1e-13):
        scores = np.abs(residual @ units) * weights
        scores[support] = -1
        support.append(int(scores.argmax()))
        values = np.linalg.lstsq(units[:, support], signal)[0]
        residual = signal - units[:, support] @ values
        history.append(np.linalg.norm(residual) / np.linalg.norm(signal))
    return support, values / lengths[support], history


def sparse_problem(m, n, k, batch, seed=0, noise=0.0):
    random = np.random.default_rng(seed)
    dictionary, truth = random.standard_normal((m, n)) / np.sqrt(m), np.zeros((n, batch))
    for column in truth.T:
        column[random.choice(n, k, replace=False)] = random.choice([-1, 1], k) * random.uniform(0.5, 2, k)
    return dictionary, dictionary @ truth + noise * random.standard_normal((m, batch)), truth
