"""Opening another file, or closing the window, in the middle of work."""

import threading

import pytest
from PIL import Image
from PySide6.QtWidgets import QMessageBox

from support.outputs import tree

COMPILING = (
    "echolume.volume_view.history.History.prepare"  # On the other tabs, the solver's first call compiles.
)


def quit_anyway(desk):
    box = desk.ui.dialog(QMessageBox)
    next(button for button in box.buttons() if button.text() == "Quit Anyway").click()
    assert not desk.window.isVisible()


def test_a_file_that_is_slow_to_open_gives_way_and_does_not_hold_up_closing(desk, tmp_path, gate, hold):
    slow, quick = desk.write(tmp_path / "slow", 1), desk.write(tmp_path / "quick", 2)
    with pytest.MonkeyPatch.context() as patch:
        hold(desk.reader, patch)
        desk.tab.open_path(slow)
        desk.ui.wait_until(gate.reached.is_set)
    desk.open(quick)
    gate.open()
    desk.ui.idle(100)
    desk.assert_shows(2)
    assert desk.window.windowTitle().startswith("quick") and not desk.said("error")
    desk.tab.open_path(slow)
    assert desk.window.close()


@pytest.mark.parametrize(
    ("tab_name", "stage"),
    [*((name, "") for name in ("ultrasound", "volume", "spectrum", "omp")), ("volume", COMPILING)],
)
def test_work_under_way_leaves_no_result_for_a_later_file_and_lets_the_window_close(
    desk, tmp_path, gate, hold, stage, error_log
):
    hold(stage or desk.solver)
    desk.begin(desk.write(tmp_path / "second", 1))
    desk.ui.wait_until(gate.reached.is_set)
    desk.assert_shows_no_result()
    desk.begin(desk.write(tmp_path / "third", 2))
    desk.assert_shows_no_result()
    gate.open()
    desk.wait()
    desk.assert_shows(2)
    assert not desk.said("error")

    gate.close()
    desk.begin(desk.write(tmp_path / "fourth", 3))
    desk.ui.wait_until(gate.reached.is_set)
    assert desk.window.close()
    gate.open()
    desk.window.wait_for_threads()
    desk.ui.idle(10)
    assert not error_log.exists()


def test_a_save_outlives_its_file_and_quitting_asks_first(desk, tmp_path, gate, hold):
    hold("os.fsync")
    desk.ask_to_save(target := tmp_path / f"result{desk.ending}")
    desk.ui.wait_until(gate.reached.is_set)
    desk.begin(desk.write(tmp_path / "second", 1))
    assert not desk.window.close()
    box = desk.ui.dialog(QMessageBox)
    assert "being saved" in box.text()
    box.reject()
    gate.open()
    desk.wait()
    desk.assert_saved(target, 0)
    desk.assert_shows(1)


def test_a_view_is_encoded_off_the_gui_thread(desk, tmp_path, monkeypatch):
    threads = []

    def recording_save(*arguments, save=Image.Image.save, **options):
        threads.append(threading.current_thread())
        save(*arguments, **options)

    monkeypatch.setattr(Image.Image, "save", recording_save)
    desk.save(tmp_path / "view.png", "Save View…")
    assert (tmp_path / "view.png").read_bytes().startswith(b"\x89PNG")
    assert len(threads) == 1 and threads[0] is not threading.main_thread()


def test_quitting_anyway_leaves_no_half_file(desk, tmp_path, gate, hold):
    (folder := tmp_path / "out").mkdir()
    (target := folder / f"result{desk.ending}").write_bytes(b"earlier")
    hold("echolume.formats.staging._lock")
    desk.ask_to_save(target)
    desk.ui.wait_until(gate.reached.is_set)
    desk.window.close()
    quit_anyway(desk)
    gate.open()
    desk.window.wait_for_threads()
    assert tree(folder) == [target.name]
    if target.read_bytes() != b"earlier":  # A short one is finished.
        desk.assert_saved(target, 0)


def test_a_batch_goes_on_under_another_file_and_quitting_asks_first(make_desk, tmp_path, gate, hold):
    desk = make_desk("ultrasound")
    desk.ui.trigger("Batch…")
    dialog = desk.tab.saving.batch
    dialog.add([desk.write(tmp_path / f"{seed}", seed) for seed in range(2)])
    dialog.folder.setText(str(tmp_path / "out"))
    dialog.output.format.setCurrentText("TIFF")
    hold("os.fsync")
    dialog.start.click()
    dialog.close()
    desk.ui.wait_until(gate.reached.is_set)
    desk.begin(desk.write(tmp_path / "other", 2))
    desk.ui.wait_until(lambda: desk.ui.view.picture)
    desk.assert_shows(2)
    desk.window.close()
    assert "batch is running" in desk.ui.dialog(QMessageBox).text()
    quit_anyway(desk)
    gate.open()
    desk.window.wait_for_threads()
    assert tree(tmp_path / "out") in (["0.tif"], ["0.tif", "1.tif"])
    desk.assert_saved(tmp_path / "out" / "0.tif", 0)
