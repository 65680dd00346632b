"""The Record button."""

import datetime
import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QDir, Qt, Signal
from PySide6.QtWidgets import QFileDialog

from echolume.app.theme import icon
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.widgets.actions import action_button, make_action
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats.file_errors import counted
from echolume.live.recorder import Recorder

_FOLDER_KEY = "live/recordings"
_ELSEWHERE = "Live > Recordings Folder chooses another place."


def _summary(recorder: Recorder) -> str:
    files = recorder.files
    lost = f"{counted(recorder.lost, 'frame')} lost" if recorder.lost else "none lost"
    if not files:
        return f"No frame was recorded; {lost}."
    text = f"Recorded {counted(recorder.written, 'frame')}, {lost}, to {files[0]}"
    if len(files) > 1:
        text += f" and, as the size or scale changed, {counted(len(files) - 1, 'more file')}"
    if recorder.breaks:
        text += f". The source dropped out {counted(recorder.breaks, 'time')}"
    return f"{text}."


class Recording(Feature):
    """Starts and stops recording. The folder is asked for only the first time."""

    _finished = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.recorder: Recorder | None = None
        self._unfinished: list[Recorder] = []
        action = functools.partial(make_action, self.tab)
        self.action = action("&Record", self._toggle, "Ctrl+R", tip="Record the unfiltered stream, or stop")
        self.action.setAutoRepeat(False)
        self.folder_action = action("Recordings &Folder…", self._choose_folder)
        self.button = action_button(self.action)
        self.button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        workspace.buttons.addWidget(self.button)
        self._finished.connect(self._report, Qt.ConnectionType.QueuedConnection)
        self.session.source_changed.connect(self._follow_source)
        self._follow_source()

    def unfinished_work(self) -> list[str]:
        return ["A recording is running. Quitting ends it, and keeps what it has."] if self.recorder else []

    def stop(self) -> None:
        if self.recorder is not None:
            self.recorder.stop()
        self._set_recorder(None)

    def join(self) -> None:
        for recorder in self._unfinished:
            recorder.join()

    def refresh(self) -> None:
        text = "Record"
        if recorder := self.recorder:
            minutes, seconds = divmod(int(recorder.seconds), 60)
            text = f"{minutes}:{seconds:02} · {recorder.lost:,} lost"
        self.action.setIconText(text)

    def _set_recorder(self, recorder: Recorder | None) -> None:
        self.recorder = recorder
        self.action.setText("Stop &Recording" if recorder else "&Record")
        self.action.setIcon(icon("stop" if recorder else "record"))
        self.refresh()

    def _follow_source(self) -> None:
        stream = self.session.stream
        if self.recorder is None or self.recorder.stream is not stream:
            self.stop()
        self.action.setEnabled(stream is not None)
        self.button.setVisible(stream is not None)

    def _toggle(self) -> None:
        if self.recorder is not None:
            self.stop()
        elif self.tab.preferences.get(_FOLDER_KEY, ""):
            self._start()
        else:
            self._choose_folder(self._start)

    def _choose_folder(self, then: Callable[[], None] = lambda: None) -> None:
        def remember(path: Path) -> None:
            self.tab.preferences.set(_FOLDER_KEY, str(path))
            then()

        title = "Choose a folder for recordings"
        start = Path(self.tab.preferences.get(_FOLDER_KEY, QDir.homePath()))
        self.tab.files.choose_input(title, remember, mode=QFileDialog.FileMode.Directory, folder=start)

    def _start(self) -> None:
        if stream := self.session.stream:
            name = f"recording-{datetime.datetime.now():%Y%m%d-%H%M%S}"
            path = Path(self.tab.preferences.get(_FOLDER_KEY, ""), name)
            recorder = Recorder(stream, path, self._finished.emit)
            self._unfinished.append(recorder)
            self.tab.banner.clear_save_failures()
            self._set_recorder(recorder)

    def _report(self, recorder: Recorder) -> None:
        recorder.join()  # Its thread ends right after emitting the signal.
        self._unfinished.remove(recorder)
        if recorder is self.recorder:
            self._set_recorder(None)
        if recorder.error is None:
            self.tab.banner.show_notice(_summary(recorder))
        else:
            cause = explain(recorder.error, window=True).rstrip(".")
            text = f"The recording stopped. {cause}. {_summary(recorder)} {_ELSEWHERE}"
            self.tab.banner.show_save_failure(InputError(text))
