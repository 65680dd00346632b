"""`clean` and `natural` beside non-local means, and the CPU's network beside ONNX Runtime."""

import itertools

import cv2
import numpy as np
import onnxruntime
from common import backends, colour_1080p, median_ms, report, tissue
from onnx import TensorProto, helper, numpy_helper

from echolume import Despeckler
from echolume.backends import get_backend
from echolume.cpu.compile import thread_count
from echolume.cpu.network import LinkFinder
from echolume.cpu.simd import LANES
from echolume.network import DIRECTIONS, INPUT_CHANNELS, Network
from echolume.speckle.settings import load_network, newest_weights

_SIDE = 512
_ROUNDS = 15
_VARIANTS = {
    "clean, mask off": {"preset": "clean", "mask": "off"},
    "clean": {"preset": "clean"},
    "natural": {"preset": "natural"},
}


def _time_presets(frames: list[np.ndarray]) -> None:
    routes = [(get_backend(backend).device_name(), backend, frames, lambda: None) for backend in backends()]
    if "cuda" in backends():
        import cupy

        wait = cupy.cuda.get_current_stream().synchronize
        routes.append(("on the device", "cuda", [cupy.asarray(frame) for frame in frames], wait))
    for (where, backend, inputs, wait), name in itertools.product(routes, _VARIANTS):
        despeckler, turn = Despeckler(backend=backend, **_VARIANTS[name]), itertools.cycle(inputs)
        time = median_ms(lambda work=despeckler, turn=turn, wait=wait: (work(next(turn)), wait()))
        report(f"{where}: {name}", f"{time:8.3f} ms")


def _compare_with_non_local_means(frames: list[np.ndarray]) -> None:
    """The two are timed in turn, because a shared host's speed changes within seconds."""
    turn = itertools.cycle(frames)
    for name, settings in _VARIANTS.items():
        despeckler = Despeckler(backend="cpu", **settings)
        own, peer = [], []
        for _ in range(_ROUNDS):
            peer.append(median_ms(lambda: cv2.fastNlMeansDenoising(next(turn), None, 10, 7, 21), 0))
            own.append(median_ms(lambda work=despeckler: work(next(turn)), 0.3))
        ratios = np.divide(peer, own)
        report(
            name,
            f"{np.median(own):8.3f} ms against {np.median(peer):.0f}"
            f"  {np.median(ratios):.1f}× ({ratios.min():.1f} to {ratios.max():.1f})",
        )


def _onnx_ms(network: Network) -> float:
    """The layers alone, in float32 and with ONNX Runtime's quickest resampling and activation."""
    nodes, tensors, skipped = [], [numpy_helper.from_array(np.float32([1, 1, 2, 2]), "twice")], []

    def add(kind: str, *inputs: str, **options: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [name := f"map{len(nodes)}"], **options))
        return name

    current = "features"
    for index, step in enumerate(network.steps):
        if step.layer:
            parts = {
                f"weights{index}": step.layer.weights.transpose(3, 2, 0, 1),
                f"bias{index}": step.layer.bias,
            }
            tensors += [
                numpy_helper.from_array(part.astype(np.float32), name) for name, part in parts.items()
            ]
            current = add("Relu", add("Conv", current, *parts, pads=[1] * 4))
        elif step.target.level > step.source.level:
            skipped.append(current)
            current = add("AveragePool", current, kernel_shape=[2, 2], strides=[2, 2])
        else:
            current = add("Add", skipped.pop(), add("Resize", current, "", "twice"))
    features = np.ones((1, INPUT_CHANNELS, _SIDE // 2, _SIDE // 2), np.float32)
    source = helper.make_tensor_value_info("features", TensorProto.FLOAT, features.shape)
    target = helper.make_tensor_value_info(current, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "network", [source], [target], tensors)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return median_ms(lambda: session.run(None, {"features": features}))


def _own_ms(network: Network) -> float:
    """From the frame to its links."""
    u = np.pad(tissue(_SIDE), ((0, 1), (LANES, LANES))).astype(np.float32)
    inside, links = np.ones_like(u), np.zeros((network.sets * len(DIRECTIONS), *u.shape), np.float32)
    finder = LinkFinder(network, (_SIDE, _SIDE), thread_count())
    return median_ms(lambda: finder.find(u, inside, 1, links))


def main() -> None:
    print(f"{_SIDE} × {_SIDE}, all tissue")
    frames = [tissue(_SIDE, index) for index in range(3)]
    _time_presets(frames)
    print(f"The CPU against non-local means, {_SIDE} × {_SIDE}, median and range of {_ROUNDS} rounds")
    _compare_with_non_local_means(frames)
    print("1920 × 1080 colour, all tissue")
    _time_presets([colour_1080p(index) for index in range(3)])
    print(f"The network alone, {_SIDE} × {_SIDE}")
    network = load_network(newest_weights())
    report(get_backend("cpu").device_name(), f"{_own_ms(network):8.3f} ms")
    report("ONNX Runtime", f"{_onnx_ms(network):8.3f} ms")


if __name__ == "__main__":
    main()
