"""pynetdicom servers on loopback, files to send to them, and certificates."""

import contextlib
import io
import shutil
import socket
import subprocess
import threading
import time

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, build_context, evt, register_uid
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as FIND
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelGet as GET
from pynetdicom.sop_class import Verification

from echolume.pacs import Server
from support import dicom

CLASSES = (uid.UltrasoundMultiFrameImageStorage, uid.UltrasoundImageStorage, uid.ComprehensiveSRStorage)
RETIRED = "1.2.840.10008.5.1.4.1.1.6"  # Ultrasound Image Storage, as old scanners still write it.
STUDY = "2.25.1"


def pixels(seed=0, shape=(2, 24, 32), dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype)


def image(number=1, frames=None, **elements):
    frames = pixels(number) if frames is None else frames
    usual = {
        "PatientName": "Quixley^Zelda",
        "PatientID": "ID-4711",
        "StudyDate": "20240325",
        "StudyInstanceUID": STUDY,
        "SeriesInstanceUID": f"{elements.get('StudyInstanceUID', STUDY)}.1",
        "SOPInstanceUID": f"2.25.100.{number}",
    }
    return dicom.dataset(frames, **usual | elements)


def report(number=900):
    data = image(number, SOPClassUID=uid.ComprehensiveSRStorage, Modality="SR", SeriesInstanceUID="2.25.1.9")
    del data[0x0028_0000:]
    data.ValueType = "CONTAINER"
    return data


def compressed(number, syntax):
    """An image in any syntax that Echolume reads, and the frames that its encoder was given."""
    import imagecodecs

    frames = pixels(number)
    if syntax in uid.UncompressedTransferSyntaxes:
        return image(number, frames, syntax=syntax), frames
    data = image(number, frames)
    if syntax == uid.RLELossless:
        data.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
        return data, frames
    if syntax in uid.MPEGTransferSyntaxes:
        return dicom.with_streams(data, syntax, [_video(frames)]), frames
    encode = {
        uid.JPEGBaseline8Bit: imagecodecs.jpeg8_encode,
        uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, predictor=1),
        uid.JPEGLSLossless: imagecodecs.jpegls_encode,
        uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k"),
    }[syntax]
    return dicom.with_streams(data, syntax, [bytes(encode(frame)) for frame in frames]), frames


def _video(frames):
    import av

    content = io.BytesIO()
    with av.open(content, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=25, height=frames.shape[1], width=frames.shape[2])
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    return content.getvalue()


def save_all(folder, datasets):
    folder.mkdir(exist_ok=True)
    return [dicom.save(data, folder / f"{number}.dcm") for number, data in enumerate(datasets, 1)]


def data_set_bytes(path):
    """All that follows the file's meta information."""
    content = path.read_bytes()
    return content[144 + int.from_bytes(content[140:144], "little") :]


def everything_in(folder):
    return sorted(folder.rglob("*"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Peer:
    """An archive of `datasets`. What it is sent goes to `stored`. `ending` frees a handler that stalls."""

    def __init__(self, datasets=(), *, classes=CLASSES, syntaxes=None, tls=None, services=None, **options):
        self.datasets = list(datasets)
        self.stored = []
        self.raw = []
        self.queries = []
        self.ending = threading.Event()
        self.stalled = threading.Event()
        register_uid(RETIRED, "RetiredUltrasoundImageStorage", StorageServiceClass)
        self.ae = AE("PEER")
        for service in (Verification, FIND, GET) if services is None else services:
            self.ae.add_supported_context(service)
        for class_uid in classes:
            accepted = syntaxes or ALL_TRANSFER_SYNTAXES
            self.ae.add_supported_context(class_uid, accepted, scu_role=True, scp_role=True)
        for name, value in options.items():
            setattr(self.ae, name, value)
        handlers = [
            (evt.EVT_C_ECHO, lambda event: self.on_echo(event)),
            (evt.EVT_C_STORE, lambda event: self.on_store(event)),
            (evt.EVT_C_FIND, lambda event: self.on_find(event)),
            (evt.EVT_C_GET, lambda event: self.on_get(event)),
        ]
        self.listener = self.ae.start_server(("127.0.0.1", 0), False, tls, handlers)
        self.server = Server("PEER", "127.0.0.1", self.listener.server_address[1])

    def on_echo(self, event):
        return 0

    def on_store(self, event):
        data = event.dataset
        data.file_meta = event.file_meta
        self.stored.append(data)
        self.raw.append(event.request.DataSet.getvalue())
        return 0

    def on_find(self, event):
        """It matches UIDs only."""
        query = event.identifier
        self.queries.append(query)
        seen = []
        for data in self._matching(query):
            match = pydicom.Dataset()
            match.SpecificCharacterSet = "ISO_IR 192"
            for element in query:
                if element.keyword != "SpecificCharacterSet":
                    setattr(match, element.keyword, data.get(element.keyword))
            if match not in seen:
                seen.append(match)
                yield 0xFF00, match

    def on_get(self, event):
        matches = self._matching(event.identifier)
        yield len(matches)
        for data in matches:
            yield 0xFF00, data

    def stall(self, event=None):
        self.stalled.set()
        self.ending.wait(60)
        return 0

    def close(self):
        self.ending.set()
        self.ae.shutdown()

    def _matching(self, query):
        keys = [element for element in query if element.VR == "UI" and element.value]
        return [data for data in self.datasets if all(data.get(key.keyword) == key.value for key in keys)]


def drop(event):
    event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)
    return 0


@contextlib.contextmanager
def scanner(port, *datasets, title="SCANNER", tls=None):
    """Yield an association that offers each data set's own class and syntax."""
    pairs = dict.fromkeys((data.SOPClassUID, data.file_meta.TransferSyntaxUID) for data in datasets)
    contexts = [build_context(Verification), *(build_context(*pair) for pair in pairs)]
    association = AE(title).associate("127.0.0.1", port, contexts, tls_args=tls and (tls, "127.0.0.1"))
    try:
        yield association
    finally:
        association.release()


def store(port, *datasets, **options):
    """Send as a scanner would, and return the statuses."""
    with scanner(port, *datasets, **options) as association:
        return [association.send_c_store(data).get("Status") for data in datasets]


def make_certificates(folder):
    """Write NAME.pem and NAME.key for `ca`, `stranger`, and those that `ca` signs."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")

    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca")
    make("stranger", "-addext", "subjectAltName=IP:127.0.0.1")
    for name, address in (("server", "127.0.0.1"), ("client", "127.0.0.1"), ("misnamed", "127.0.0.2")):
        make(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName=IP:{address}")
    return folder
