"""RapidOCR as a judge of what can be read, with the models of its own wheel and one thread."""

import functools
import importlib.util
import os
from pathlib import Path

import numpy as np

_MODELS = {"Det": "*_det_*.onnx", "Cls": "*_cls_*.onnx", "Rec": "*_rec_*.onnx"}


@functools.cache
def _model_paths():
    spec = importlib.util.find_spec("rapidocr")
    if spec is None or importlib.util.find_spec("onnxruntime") is None:
        return None
    folder = Path(spec.origin).parent / "models"
    paths = {f"{part}.model_path": next(map(str, folder.glob(name)), None) for part, name in _MODELS.items()}
    return paths if all(paths.values()) else None


def is_available():
    return _model_paths() is not None


@functools.cache
def _engine():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    settings = {
        "Global.log_level": "error",
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        "EngineConfig.onnxruntime.inter_op_num_threads": 1,
    }
    return RapidOCR(params=settings | _model_paths())  # Given its models' paths, it downloads nothing.


def read_words(frame):
    """The lines with two or more letters or digits. OCR sees single characters in speckle and calipers."""
    colour = np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3))
    lines = _engine()(np.ascontiguousarray(colour[..., ::-1])).txts or ()
    return [line for line in lines if sum(map(str.isalnum, line)) >= 2]
