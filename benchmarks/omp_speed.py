"""OMP in float32, beside whichever peers are installed: SPAMS, scikit-learn and plain PyTorch."""

import functools
import importlib.util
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


def measure(backend: str, m: int, n: int, k: int, batch: int) -> None:
    on_the_host = problem(m, n, k, batch)
    dictionary, signals = map(get_backend(backend).xp.asarray, on_the_host)
    print(f"{backend}: {m} × {n}, k {k}, {batch:,} signal{'s' * (batch > 1)}")
    own = median_ms(functools.partial(waited_for, omp, dictionary, signals, sparsity=k, backend=backend), 0.5)
    report("omp", f"{own:.2f} ms")
    encode = SparseCoder(dictionary, backend=backend).encode
    report("SparseCoder.encode", f"{median_ms(lambda: waited_for(encode, signals, sparsity=k), 0.5):.2f} ms")
    if backend == "cuda":
        report("omp, host to host", f"{median_ms(lambda: omp(*on_the_host, sparsity=k), 0.2):.2f} ms")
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
        frame, known = tissue(512), np.random.default_rng(0).random((512, 512)) < 0.5
        time = median_ms(functools.partial(inpaint, frame, known, backend=name), 0.5)
        report("inpaint: 512², half of it known, host to host", f"{time:.1f} ms")
