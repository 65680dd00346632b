"""The GPU's memory and the computer's run out."""

import errno
import pkgutil
import sys
import threading
import types
from unittest import mock

import pytest

from echolume import backends, gpu
from echolume.app.tab_list import TABS
from echolume.errors import BackendError, InputError
from echolume.formats.memory import check_fits
from echolume.gpu.device import GpuStatus
from echolume.gpu_memory_errors import MOVED_TO_CPU, is_gpu_full
from support.measuring import Measurer

OutOfMemoryError = type("OutOfMemoryError", (MemoryError,), {"__module__": "cupy.cuda.memory"})
CudaError = type("CUDARuntimeError", (RuntimeError,), {"__module__": "cupy_backends.cuda.api.runtime"})


class Full(types.ModuleType):
    """A module of the GPU's, in which every call runs out of memory."""

    ndarray = type("ndarray", (), {})
    get_default_memory_pool = mock.Mock()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return mock.Mock(side_effect=OutOfMemoryError("Out of memory allocating 512 bytes"))


@pytest.fixture
def fill_gpu():
    """Call it, and CuPy can allocate nothing more; or with False, and it can again."""
    import cupy

    full, usual = cupy.cuda.MemoryPool(), cupy.get_default_memory_pool()
    full.set_limit(size=1)
    yield lambda filled=True: cupy.cuda.set_allocator((full if filled else usual).malloc)
    cupy.cuda.set_allocator(usual.malloc)


@pytest.fixture(params=["pretended", pytest.param("real", marks=pytest.mark.gpu)])
def full_gpu(request, monkeypatch):
    """Every job counts as large enough for "auto" to choose the GPU."""
    if request.param == "real":
        request.getfixturevalue("fill_gpu")()
    else:
        monkeypatch.setattr(backends, "probe_gpu", lambda: GpuStatus("A full GPU"))
        monkeypatch.setitem(sys.modules, "cupy", Full("cupy"))
        for name in {it.name for it in pkgutil.iter_modules(gpu.__path__)} - {"device"}:
            monkeypatch.setitem(sys.modules, f"echolume.gpu.{name}", module := Full(name))
            monkeypatch.setattr(gpu, name, module, raising=False)
    resolve = backends.get_backend
    for tab in TABS.values():
        pkgutil.resolve_name(tab.class_path)  # A module imported later would keep the stand-in for good.
    for name, module in list(sys.modules.items()):
        if name.startswith("echolume") and vars(module).get("get_backend"):
            monkeypatch.setattr(module, "get_backend", lambda backend, **_: resolve(backend))


def test_which_errors_mean_that_the_gpu_is_full():
    with pytest.raises(InputError) as refusal:
        check_fits(2, "it", free=1, where="GPU memory")
    with pytest.raises(InputError) as on_host:
        check_fits(2, "it", free=1)
    wrapped = BackendError("the GPU cannot take a frame")
    wrapped.__cause__ = CudaError("cudaErrorMemoryAllocation: out of memory")
    assert all(map(is_gpu_full, (refusal.value, wrapped, OutOfMemoryError())))
    assert not any(map(is_gpu_full, (on_host.value, MemoryError(), CudaError("cudaErrorIllegalAddress"))))


def test_with_auto_the_cpu_takes_over_and_says_so(full_gpu, make_desk, tab_name, tmp_path, error_log):
    desk = make_desk(tab_name, "auto")
    for seed in (1, 2):  # The GPU is tried again for the next file.
        desk.open(desk.write(tmp_path / f"{seed}", seed))
        assert desk.said() == MOVED_TO_CPU
        desk.assert_shows(seed)
        desk.ui.wait_until(lambda: desk.tab.status.fields["device"].text().startswith("CPU"))
    desk.save(tmp_path / f"result{desk.ending}")
    desk.assert_saved(tmp_path / f"result{desk.ending}", 2)
    assert not error_log.exists()


def test_with_cuda_the_cpu_never_takes_over(full_gpu, make_desk, tab_name, tmp_path, error_log):
    desk = make_desk(tab_name, "cuda")
    desk.open(desk.write(tmp_path / "first", 1))
    assert "GPU" in desk.said("error") and "--backend cpu" in desk.said("error")
    assert "CPU" not in desk.tab.status.fields["device"].text() and not error_log.exists()
    desk.assert_shows_no_result()


def test_a_saved_clip_and_a_table_tell_that_the_cpu_made_them(full_gpu, make_desk, tmp_path):
    desk = make_desk("ultrasound", "auto")
    desk.open(desk.write(tmp_path / "first", 1))
    desk.save(tmp_path / "result.tif")
    assert desk.tab.saving.clip_saver.banner.label.text() == f"Saved result.tif in {tmp_path}. {MOVED_TO_CPU}"
    desk.assert_saved(tmp_path / "result.tif", 1)
    measurer = Measurer(desk.ui)
    measurer.box(10, 10, 60, 40)
    assert measurer.export(tmp_path / "table.csv")
    assert f"Saved 1 measurement as table.csv in {tmp_path}. {MOVED_TO_CPU}" in desk.said("notice")


@pytest.mark.gpu
def test_with_cuda_the_work_succeeds_once_there_is_room_again(fill_gpu, make_desk, tab_name, tmp_path):
    desk = make_desk(tab_name, "cuda")
    fill_gpu()
    desk.open(desk.write(tmp_path / "first", 1))
    assert "--backend cpu" in desk.said("error")
    fill_gpu(False)
    desk.open(desk.write(tmp_path / "second", 2))
    desk.assert_shows(2)
    assert not desk.said("error")


@pytest.mark.gpu
def test_a_volume_that_is_half_smoothed_on_the_gpu_is_finished_on_the_cpu(fill_gpu, make_desk, tmp_path):
    desk = make_desk("volume", "auto")
    desk.ui.open(desk.write(tmp_path / "first", 1))
    desk.ui.session.seek(1)
    desk.wait()
    assert backends.is_device_array(desk.ui.session.snapshot.values)
    before = desk.ui.pixels(desk.ui.sagittal)
    fill_gpu()
    desk.ui.slices.set_smoothed(desk.ui.session.snapshot.values)  # The slices are cut again.
    assert (desk.ui.pixels(desk.ui.sagittal) == before).all()
    desk.ui.session.finish()
    desk.wait()
    assert desk.said() == MOVED_TO_CPU
    desk.assert_shows(1)


def test_when_the_computers_memory_runs_out_it_says_so_and_works_again(desk, tmp_path, error_log):
    second = desk.write(tmp_path / "second", 1)
    with mock.patch(desk.reader, side_effect=MemoryError):
        desk.tab.open_path(second)
        desk.wait()
    assert "The memory ran out" in desk.said("error")
    desk.assert_shows(0)
    with mock.patch(desk.solver, side_effect=MemoryError):
        desk.open(second)
    assert "The memory ran out" in desk.said("error")
    desk.assert_shows_no_result()
    desk.open(desk.write(tmp_path / "third", 2))
    desk.assert_shows(2)
    assert not desk.said("error") and not error_log.exists()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "it cannot be written: No space left on device"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "The memory ran out"),
        (RuntimeError("can't start new thread"), "The memory ran out (can't start new thread). Close other"),
        (OutOfMemoryError(), "The GPU's memory ran out. Close other programs that use the GPU"),
    ],
)
def test_the_window_names_a_shortage_and_does_not_log_it(make_desk, error, message, tmp_path, error_log):
    desk = make_desk("spectrum")
    with mock.patch(desk.solver, side_effect=error):
        desk.open(desk.write(tmp_path / "first", 1))
    assert message in desk.said("error") and "went wrong" not in desk.said() and not error_log.exists()


def test_without_a_new_thread_opening_and_saving_fail_and_then_work_again(desk, tmp_path, error_log):
    second = desk.write(tmp_path / "second", 1)
    refused = tmp_path / f"refused{desk.ending}"
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError("can't start new thread")):
        desk.tab.open_path(second)
        desk.wait()
        assert desk.said("error").count("The memory ran out") == 1
        desk.save(refused)
        assert desk.said("error").count("The memory ran out") == 2 and not desk.tab.unfinished_work()
    desk.open(second)
    desk.save(tmp_path / f"result{desk.ending}")
    desk.assert_saved(tmp_path / f"result{desk.ending}", 1)
    assert not (refused.exists() or desk.said("error") or error_log.exists())
