"""Debian's Orthanc, in a network namespace that has only loopback.

Orthanc listens on every interface, so it never runs outside one, and its client must be inside too:

    @in_namespace
    def test_sending(tmp_path):
        with running_orthanc(tmp_path) as orthanc:
            send(orthanc.server, files)
            assert len(orthanc.datasets()) == len(files)
"""

import contextlib
import functools
import inspect
import io
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pydicom
import pytest

from echolume.pacs import Server
from support.fetch_orthanc import FOLDER

PROGRAM = FOLDER / "usr/sbin/Orthanc"
_OUTER_NAMESPACE = "ECHOLUME_TEST_OUTER_NAMESPACE"
_SET_FLAGS = 0x8914
_UP = 1


def _namespace():
    return str(Path("/proc/self/ns/net").readlink())


def _is_inside():
    return _OUTER_NAMESPACE in os.environ and os.environ[_OUTER_NAMESPACE] != _namespace()


@functools.cache
def _unshare():
    for flags in ("-n", "-rn") if shutil.which("unshare") else ():
        if subprocess.run(["unshare", flags, "true"], capture_output=True, check=False).returncode == 0:
            return ["unshare", flags]
    return None


def in_namespace(test):
    """Run a test, or a class of them, in a second pytest inside a new namespace. Put it above any marks."""
    if _is_inside():
        return test

    def outer(request, tmp_path):
        _run_inside(f"{request.path}::{test.__name__}", tmp_path)

    if inspect.isclass(test):
        return type(test.__name__, (), {"test_in_a_namespace": staticmethod(outer)})
    return outer


def _run_inside(node, folder):
    if not PROGRAM.exists():
        pytest.skip("needs Orthanc, which ./run test unpacks on Debian")
    if not _unshare():
        pytest.skip("needs a network namespace, and neither `unshare -n` nor `unshare -rn` is allowed")
    # The outer X server is reached by its file socket. A second one would take that file for its own.
    options = ["-q", "--tb=short", "--no-xvfb", "-p", "no:cacheprovider", f"--basetemp={folder / 'inner'}"]
    with subprocess.Popen(
        [*_unshare(), sys.executable, "-m", "pytest", *options, node],
        env=os.environ | {_OUTER_NAMESPACE: _namespace(), "PYTEST_ADDOPTS": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as inner:
        try:
            output = inner.communicate(timeout=900)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(inner.pid, signal.SIGKILL)
    print(output)
    if inner.returncode:
        pytest.fail("it failed inside the namespace; see the captured output", pytrace=False)
    if not re.search(r"\d+ passed", output):
        pytest.skip(" ".join(re.findall(r"(?m)^SKIPPED.*", output)))


def bring_up_loopback():
    import fcntl

    assert _is_inside(), "decorate the test with @in_namespace"
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


class Orthanc:
    """`server` is its DICOM address. The methods use its REST interface."""

    def __init__(self, port, http_port):
        self.server = Server("ORTHANC", "127.0.0.1", port, name="Orthanc")
        self._url = f"http://127.0.0.1:{http_port}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def rest(self, path, data=None, method=None):
        request = urllib.request.Request(self._url + path, data, method=method)
        with self._opener.open(request, timeout=120) as answer:
            return answer.read()

    def upload(self, path):
        self.rest("/instances", Path(path).read_bytes())

    def datasets(self):
        names = json.loads(self.rest("/instances"))
        return [pydicom.dcmread(io.BytesIO(self.rest(f"/instances/{name}/file"))) for name in names]

    def clear(self):
        for name in json.loads(self.rest("/patients")):
            self.rest(f"/patients/{name}", method="DELETE")


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


@contextlib.contextmanager
def running_orthanc(folder, **settings):
    """Yield an empty Orthanc that lists the AE title ECHOLUME, at port 11112. `settings` are its own."""
    bring_up_loopback()
    port, http_port = _free_ports()
    home = folder / f"orthanc-{port}"
    home.mkdir()
    configuration = {
        "StorageDirectory": str(home),
        "DicomAet": "ORTHANC",
        "DicomPort": port,
        "HttpPort": http_port,
        "HttpThreadsCount": 2,
        "DicomCheckCalledAet": True,
        "DicomModalities": {"echolume": ["ECHOLUME", "127.0.0.1", 11112]},
        "DefaultEncoding": "Utf8",
        "Locale": "C.UTF-8",
        "SyncStorageArea": False,
    }
    (home / "orthanc.json").write_text(json.dumps(configuration | settings))
    libraries = [path for pattern in ("usr/lib", "usr/lib/*", "lib/*") for path in FOLDER.glob(pattern)]
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}
    if dictionary := next(FOLDER.glob("usr/share/*/dicom.dic"), None):
        environment["DCMDICTPATH"] = str(dictionary)
    log = home / "log.txt"
    with log.open("wb") as output:
        process = subprocess.Popen([PROGRAM, home / "orthanc.json"], env=environment, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while b"Orthanc has started" not in log.read_bytes():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield Orthanc(port, http_port)
    finally:
        process.kill()
        process.wait()
