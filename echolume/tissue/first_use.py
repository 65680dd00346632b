"""Having a second process compile the analysis's later kernels, while this one compiles the earlier ones."""

import contextlib
from collections.abc import Callable

import numpy as np

from echolume.cpu import fan, screen, tissue
from echolume.cpu.compile import read_only, thread_count, was_never_compiled
from echolume.cpu.second_process import helped_to_compile


def needs_help() -> bool:
    return was_never_compiled(tissue.measure_bends) and thread_count() > 1  # Every analysis calls that one.


def shared_compiling() -> contextlib.AbstractContextManager[None]:
    return helped_to_compile(call_later_kernels) if needs_help() else contextlib.nullcontext()


def later_kernels() -> dict[Callable[..., object], tuple[object, ...]]:
    """In the order of their first calls, each with arguments of the types that it gets."""
    indices, shorts, singles, flags = (np.zeros(0, kind) for kind in (np.intp, np.int16, np.float32, bool))
    frame, words = read_only(np.zeros((0, 0), np.uint8)), np.zeros((0, 0), np.uint64)
    spans = indices, indices, indices
    return {
        screen.find_marks: (*spans, indices, frame.ravel(), 0, words, flags, indices[None]),
        fan.find_lines: (singles, singles, indices, singles[None]),
        fan.sum_near_line: (singles, singles, 0.0, 0.0, 0.0, True, flags),
        fan.find_depth_range: (words, *spans, singles, singles),
        fan.list_depths_beyond: (words, singles, singles, 0.0, 0.0, singles),
        fan.cut_to_disc: (singles, singles, 0, np.float32(0), indices, indices),
        screen.count_repeats: (*spans, frame, indices, indices),
        tissue.copy_tissue: (frame, frame, np.uint8(0), np.int16(0), shorts[None]),
        tissue.measure_near: (shorts, 0, indices, singles, shorts[None]),
        tissue.keep_bright: (singles, 0, shorts[None], indices, shorts, indices[None]),
        tissue.measure_bends: (shorts, indices, shorts, indices, shorts, singles[None], indices),
    }


def call_later_kernels(*then: Callable[[], object]) -> None:
    for kernel, arguments in later_kernels().items():
        kernel(*arguments)  # The second process only notes the call.
    for job in then:
        job()
