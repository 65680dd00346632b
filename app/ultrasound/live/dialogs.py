"""The dialogs for connecting, capturing and serving."""

import re
from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import dialog_buttons
from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.live.address import LOOPBACK, SCHEME, Address
from echolume.live.capture import CaptureDevice, CaptureStream

_WIDTH = 430
_EVERY_INTERFACE = "0.0.0.0"
_SIZES = ("640 × 480", "720 × 576", "1024 × 768", "1280 × 720", "1280 × 1024", "1920 × 1080")
_RATES = ("25", "30", "50", "60")


def _paragraph(text: str = "") -> QLabel:
    return QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)


def _port_box(port: int) -> QSpinBox:
    box = QSpinBox(minimum=1, maximum=65535, value=port)
    box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    return box


def _choice_box(choices: Sequence[str], placeholder: str) -> QComboBox:
    box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    box.addItems(choices)
    box.setCurrentIndex(-1)
    box.setLineEdit(QLineEdit(placeholderText=placeholder))
    return box


class _Form(QDialog):
    """A dialog that stays open and shows the error if `apply` refuses its input."""

    def __init__(self, parent: QWidget, title: str, purpose: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(_WIDTH)
        self.purpose = styled(_paragraph(purpose), "quiet")
        self.problem = styled(_paragraph(), "quiet")
        set_tone(self.problem, "error")
        self.problem.hide()
        self._rows = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        buttons, _ = dialog_buttons(self, verb)
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.addWidget(self.purpose)
        layout.addLayout(self._rows)
        layout.addWidget(self.problem)
        layout.addWidget(buttons)

    def add_rows(self, rows: dict[str, QWidget]) -> None:
        for label, field in rows.items():
            self._rows.addRow(label, field)
        next(iter(rows.values())).setFocus()

    def apply(self) -> None:
        raise NotImplementedError

    def accept(self) -> None:
        try:
            self.apply()
        except InputError as error:
            self.problem.setText(f"{str(error)[:1].upper()}{str(error)[1:]}.")
            self.problem.show()
            self.adjustSize()
        else:
            super().accept()


class ConnectDialog(_Form):
    def __init__(
        self, parent: QWidget, last: Address, devices: Sequence[str], connect: Callable[[Address], None]
    ) -> None:
        purpose = "Receive images from an OpenIGTLink server, such as PLUS or 3D Slicer."
        super().__init__(parent, "Connect to a scanner", purpose, "Connect")
        self._connect = connect
        self.host = QLineEdit(last.host)
        self.port = _port_box(last.port)
        self.host.selectAll()
        self.device = _choice_box(devices, "The first that sends images")
        self.device.setEditText(last.device)
        self.device.setToolTip("The name under which the images come, if the server sends several kinds")
        self.add_rows({"&Host": self.host, "&Port": self.port, "&Device": self.device})

    def apply(self) -> None:
        host = self.host.text().strip()
        if host.lower().startswith(SCHEME):
            self._connect(Address.parse(host))
        else:
            self._connect(Address(host.strip("[]"), self.port.value(), self.device.currentText().strip()))


class CaptureDialog(_Form):
    def __init__(self, parent: QWidget, capture: Callable[[CaptureStream], None]) -> None:
        super().__init__(parent, "Capture from a card or camera", "Looking for devices…", "Capture")
        self._capture = capture
        self.device = _choice_box((), "Its name, or its path")
        self.frame_size = _choice_box(_SIZES, "The device's own")
        self.rate = _choice_box(_RATES, "The device's own")
        self.add_rows({"&Device": self.device, "&Size": self.frame_size, "Frames a s&econd": self.rate})

    def list_devices(self, devices: list[CaptureDevice] | Exception) -> None:
        if isinstance(devices, Exception):
            self.purpose.setText(f"The devices cannot be listed: {devices}")
            return
        typed = self.device.currentText()
        for name, description in devices:
            ambiguous = sum(other.description == description for other in devices) > 1
            self.device.addItem(f"{description} ({name})" if ambiguous else description, name)
        self.device.setEditText(typed or self.device.itemText(0))
        if devices:
            self.purpose.setText("A captured picture has no scale: calibrate it before measuring.")
        else:
            self.purpose.setText("No device was found. Plug one in and open this again, or type its name.")
        self.adjustSize()

    def apply(self) -> None:
        label, size, rate = (box.currentText().strip() for box in (self.device, self.frame_size, self.rate))
        sides = re.fullmatch(r"(\d{1,9})\s*[x×X*]\s*(\d{1,9})", size)
        if size and not sides:
            raise InputError("the size must be a width and a height, such as 1280 × 720")
        if rate and not positive(rate):
            raise InputError("the frame rate must be a number above zero")
        device = self.device.itemData(self.device.findText(label)) or label
        frame_size = (int(sides[1]), int(sides[2])) if sides else None
        self._capture(CaptureStream(device, size=frame_size, rate=positive(rate), name=label))


class ServeDialog(_Form):
    def __init__(self, parent: QWidget, port: int, serve: Callable[[int, str], None]) -> None:
        purpose = (
            "Send the filtered frames to OpenIGTLink clients, such as 3D Slicer. Only programs on this "
            "computer can connect, unless you let others: they then need no password, and see any name "
            "that is in the picture."
        )
        super().__init__(parent, "Serve the filtered stream", purpose, "Serve")
        self._serve = serve
        self.port = _port_box(port)
        self.public = QCheckBox("&Let other computers connect")
        self.add_rows({"&Port": self.port, "": self.public})

    def apply(self) -> None:
        self._serve(self.port.value(), _EVERY_INTERFACE if self.public.isChecked() else LOOPBACK)
