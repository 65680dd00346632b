"""Small made-up files for the soak, and its scanner and archive on loopback."""

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from common import tissue
from PIL import Image

from echolume.live.address import LOOPBACK, Address
from echolume.live.server import IgtlServer
from echolume.pacs import save_server
from echolume.spectrum.example import example_spectrum
from echolume.volume.phantom import noisy_phantom

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import pacs, sweeps
from support.echoes import speckle
from support.studies import save_study

_FRAME_RATE = 30
_NAMES = {
    "clip": "пробный clip.npy",
    "volume": "体积.npy",
    "noisy volume": "noisy.npy",
    "spectrum": "φάσμα.txt",
    "problem": "a b.npz",
    "complex problem": "complex.npz",
    "complex batch": "batch.npz",
    "picture": "é.png",
    "colour": "colour.png",
    "tinted": "tinted.png",
    "floats": "floats.npy",
    "doubles": "doubles.npy",
    "damaged": "damaged.dcm",
    "lines": "rf.npz",
    "sweep": "sweep.igs.mha",
    "study": "study",
}


def make_inputs(folder: Path) -> dict[str, Path]:
    folder.mkdir()
    paths = {kind: folder / name for kind, name in _NAMES.items()}
    np.save(paths["clip"], [tissue(256, index) for index in range(8)])
    Image.fromarray(tissue(256)[:96, :96]).save(paths["picture"])
    Image.fromarray(np.dstack([tissue(256, index) for index in range(3)])).save(paths["colour"])
    Image.fromarray((tissue(256)[..., None] * (1, 0.8, 0.5)).astype(np.uint8)).save(paths["tinted"])
    np.save(paths["floats"], tissue(256)[:96, :96].astype(np.float32))
    np.save(paths["doubles"], tissue(256)[:96, :96].astype(np.float64))
    volume = noisy_phantom(48).data
    np.save(paths["volume"], volume)
    noise = np.random.default_rng(0).normal(0, volume.std(), volume.shape)
    np.save(paths["noisy volume"], (volume + noise).astype(np.float32))
    np.savetxt(paths["spectrum"], example_spectrum().counts, fmt="%d")
    real, imaginary = np.random.default_rng(0).normal(size=(2, 60, 200))
    for kind, dictionary in (("problem", real), ("complex problem", real + 1j * imaginary)):
        np.savez(paths[kind], A=dictionary, y=dictionary[:, :4].sum(axis=1))
    np.savez(paths["complex batch"], A=dictionary, y=np.tile(dictionary + np.roll(dictionary, 1, 1), 4))
    paths["damaged"].write_bytes(bytes(128) + b"DICM" + bytes(range(200)))
    np.savez(paths["lines"], rf=speckle(4, 24, 400), dz=0.05, dx=0.5)
    poses = sweeps.poses_along(np.linspace(3, 17, 20))
    sweeps.write_sequence(paths["sweep"], sweeps.frames_of(sweeps.ball, poses), poses)
    paths["cine"], paths["still"] = save_study(paths["study"], "P-1001", clips=(2, 1))
    return paths


@contextlib.contextmanager
def scanner() -> Iterator[Address]:
    """For one second in seven, its frames are smaller and in colour."""
    frames, stop = [tissue(384, index) for index in range(8)], threading.Event()

    def send(server: IgtlServer) -> None:
        count = 0
        while not stop.wait(1 / _FRAME_RATE):
            count += 1
            grey = frames[count % len(frames)]
            other = count // _FRAME_RATE % 7 == 6
            server.send(np.dstack([grey[:200, :300]] * 3) if other else grey, spacing=(0.2, 0.2))

    with IgtlServer(0) as server:
        thread = threading.Thread(target=send, args=(server,))
        thread.start()
        try:
            yield Address(LOOPBACK, server.port)
        finally:
            stop.set()
            thread.join()


@contextlib.contextmanager
def archive(files: list[Path]) -> Iterator[pacs.Peer]:
    """It is saved as a PACS server, so ECHOLUME_DATA_DIR must name a folder of the run's own."""
    with contextlib.closing(pacs.Peer(map(pydicom.dcmread, files))) as peer:
        peer.on_store = lambda _: 0  # What it kept would pass for a leak.
        save_server(dataclasses.replace(peer.server, name="Soak"))
        yield peer
