"""OMP in float32, beside whichever peers are installed: SPAMS, scikit-learn and plain PyTorch."""

import functools
import importlib.util
from time import perf_counter
from typing import Any

import numpy as np
from common import backends, median_ms, report, tissue

from echolume import SparseCoder, inpaint, omp
from echolume.backends import get_backend, on_host
from echolume.cpu.compile import thread_count

SMALL, LARGE = (64, 256, 8, 20_000), (256, 1024, 32, 5000)
PROBLEMS = {
    "cpu": [(2048, 8192, 64, 1), SMALL, LARGE],
    "cuda": [(2048, 8192, 64, 1), (4096, 16_384, 256, 1), (8192, 16_384, 256, 1), SMALL, LARGE],
}


def problem(m: int, n: int, k: int, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit atoms, which the peers need, and signals with 1% of noise."""
    random = np.random.default_rng(0)
    dictionary = random.standard_normal((m, n), np.float32)
    dictionary /= np.linalg.norm(dictionary, axis=0)
    truth = np.zeros((n, batch), np.float32)
    truth[random.random((n, batch)).argpartition(k, axis=0)[:k], np.arange(batch)] = random.normal(
        size=(k, batch)
    )
    return dictionary, dictionary @ truth + random.normal(0, 0.01 * (k / m) ** 0.5, (m, batch)).astype("f")


def with_spams(dictionary: np.ndarray, signals: np.ndarray, k: int) -> Any:
    import spams

    # Without `eps` it reads an unset value, and may return at once with nothing.
    found = spams.omp(signals, dictionary, L=k, eps=0.0, numThreads=thread_count())
    assert found.nnz == k * signals.shape[1]
    return found


def with_scikit_learn(dictionary: np.ndarray, signals: np.ndarray, k: int) -> Any:
    from sklearn.linear_model import orthogonal_mp

    return orthogonal_mp(dictionary, signals, n_nonzero_coefs=k, precompute=signals.shape[1] > 1)


def with_pytorch(dictionary: Any, signals: Any, k: int) -> None:
    """Batched, with Gram–Schmidt on the chosen atoms, and no wait for the host."""
    import torch

    atoms, residual = torch.as_tensor(dictionary, device="cuda").T, torch.as_tensor(signals, device="cuda").T
    basis = residual.new_zeros(len(residual), k, residual.shape[1])
    for step in range(k):
        atom, earlier = atoms[(residual @ atoms.T).abs().argmax(1)], basis[:, :step]
        atom = atom - (earlier.mT @ (earlier @ atom[..., None]))[..., 0]
        basis[:, step] = atom = atom / atom.norm(dim=1, keepdim=True)
        residual = residual - atom * (atom * residual).sum(1, keepdim=True)
    torch.cuda.synchronize()


def waited_for(work: Any, *arguments: Any, **options: Any) -> None:
    result = work(*arguments, **options)
    on_host(getattr(result, "values", result)[:1, :1])


def copy_times(dictionary: np.ndarray, signals: np.ndarray) -> tuple[float, float, float]:
    """Uploading both inputs and downloading a dense result.

    The times are of CuPy's copies of ordinary memory, of the bus alone, and of one core's copy of the inputs
    into page-locked memory.
    """
    import cupy
    import cupyx

    dense = cupy.zeros((dictionary.shape[1], signals.shape[1]), signals.dtype)

    def copy(inputs: list[np.ndarray], out: np.ndarray | None) -> None:
        for array in inputs:
            cupy.asarray(array)
        dense.get(out=out)

    inputs = [dictionary, signals]
    *locked, out = (cupyx.zeros_pinned(array.shape, array.dtype) for array in (*inputs, dense))
    return (
        median_ms(lambda: copy(inputs, None), 0.1),
        median_ms(lambda: copy(locked, out), 0.1),
        median_ms(lambda: list(map(np.copyto, locked, inputs)), 0.1),
    )


def report_from_host(what: str, work: Any, *arrays: np.ndarray, **options: Any) -> None:
    """Time the same call on host arrays and on device arrays."""
    on_device = map(get_backend("cuda").asarray, arrays)
    device = median_ms(functools.partial(waited_for, work, *on_device, **options), 0.1)
    host = median_ms(functools.partial(work, *arrays, **options), 0.1)
    report(f"{what}, host to host", f"{host:.2f} ms: {host / device:.1f} times the device's {device:.2f}")


def measure_transfers(dictionary: np.ndarray, signals: np.ndarray, k: int) -> None:
    """What host arrays add to a call on the GPU."""
    batch = signals.shape[1]
    solve = functools.partial(omp, sparsity=k, backend="cuda")
    report_from_host("omp", solve, dictionary, signals)
    times = copy_times(dictionary, signals)
    report("the copies: CuPy's own; the bus; one core's", "; ".join(f"{time:.2f} ms" for time in times))
    encode = SparseCoder(dictionary, backend="cuda").encode
    report_from_host("SparseCoder.encode", encode, signals, sparsity=k)
    if (*dictionary.shape, k, batch) not in PROBLEMS["cpu"]:
        return
    report_from_host("Fortran order", solve, np.asfortranarray(dictionary), np.asfortranarray(signals))
    report_from_host("float64", solve, dictionary.astype(float), signals.astype(float))
    report_from_host("complex64", solve, dictionary.astype("F"), signals * 1j)
    if (*dictionary.shape, k, batch) == SMALL:
        report_from_host("nonnegative", solve, dictionary, signals, nonnegative=True)


def measure_kinds(backend: str) -> None:
    """Complex and non-negative pursuits, host to host."""
    from scipy.optimize import nnls

    print(f"{backend}: other kinds")
    for m, n, k, batch in (PROBLEMS[backend][0], SMALL):
        dictionary, signals = problem(m, n, k, batch)
        turned = dictionary * np.exp(2j * np.pi * np.random.default_rng(0).random((m, 1))).astype("F")
        time = median_ms(functools.partial(omp, turned, signals * 1j, sparsity=k, backend=backend), 0.2)
        report(f"complex64: {m} × {n}, k {k}, a batch of {batch:,}", f"{time:.1f} ms")
    random = np.random.default_rng(0)
    library = np.exp(-0.5 * ((np.linspace(0, 1, 200)[:, None] - np.linspace(0.05, 0.95, 40)) / 0.06) ** 2)
    amounts = random.permuted(random.uniform(0.3, 1, (40, 5000)) * (np.arange(40) < 5)[:, None], axis=0)
    spectra = library @ amounts + random.normal(0, 1e-3, (200, 5000))
    encode = functools.partial(SparseCoder(library, backend=backend).encode, spectra, sparsity=5)
    for name, work in {
        "nonnegative": lambda: encode(nonnegative=True).dense().T,
        "plain": lambda: encode().dense().T,
        "SciPy's nnls, its largest 5": lambda: np.array([nnls(library, y)[0] for y in spectra.T]),
    }.items():
        started = perf_counter()
        found = work()
        time = 1000 * (perf_counter() - started) if "nnls" in name else median_ms(work, 0.2)
        right = ((np.abs(found) >= np.sort(np.abs(found))[:, -5, None]) == (amounts.T > 0)).all(axis=1)
        report(f"5,000 mixtures of 5 of 40 spectra: {name}", f"{time:.1f} ms, {right.mean():.1%} right")


def measure(backend: str, m: int, n: int, k: int, batch: int) -> None:
    on_the_host = problem(m, n, k, batch)
    dictionary, signals = map(get_backend(backend).xp.asarray, on_the_host)
    print(f"{backend}: {m} × {n}, k {k}, {batch:,} signal{'s' * (batch > 1)}")
    own = median_ms(functools.partial(waited_for, omp, dictionary, signals, sparsity=k, backend=backend), 0.5)
    report("omp", f"{own:.2f} ms")
    encode = SparseCoder(dictionary, backend=backend).encode
    report("SparseCoder.encode", f"{median_ms(lambda: waited_for(encode, signals, sparsity=k), 0.5):.2f} ms")
    if backend == "cuda":
        measure_transfers(*on_the_host, k)
        peers = {"torch": with_pytorch}
    else:
        dictionary, signals = map(np.asfortranarray, on_the_host)
        peers = {"spams": with_spams} | ({"sklearn": with_scikit_learn} if batch == 1 else {})
    for name, peer in peers.items():
        if importlib.util.find_spec(name):
            time = median_ms(functools.partial(peer, dictionary, signals, k), 0.5)
            report(name, f"{time:.2f} ms: {time / own:.1f} times as long")


if __name__ == "__main__":
    for name in backends()[-1:]:
        for sizes in PROBLEMS[name]:
            measure(name, *sizes)
        measure_kinds(name)
        frame, known = tissue(512), np.random.default_rng(0).random((512, 512)) < 0.5
        time = median_ms(functools.partial(inpaint, frame, known, backend=name), 0.5)
        report("inpaint: 512², half of it known, host to host", f"{time:.1f} ms")
