"""The measuring tools, with their keys and the help that the window gives on each."""

import enum
from typing import NamedTuple


class Tool(enum.Enum):
    DISTANCE = "Distance"
    ELLIPSE = "Ellipse"
    POLYGON = "Polygon"
    ANGLE = "Angle"
    CALIBRATE = "Calibrate"
    POINT = "Point"
    ENVELOPE = "Envelope"
    M_MODE = "M-mode"
    ARROW = "Arrow"
    TEXT = "Text"


class ToolHelp(NamedTuple):
    menu_text: str
    key: str
    purpose: str
    hint: str


TOOL_HELP = {
    Tool.DISTANCE: ToolHelp(
        "&Distance",
        "D",
        "Measure a length; on a trace, a time with a velocity or a depth",
        "Drag from end to end, or click both ends.",
    ),
    Tool.ELLIPSE: ToolHelp(
        "&Ellipse",
        "E",
        "Measure an ellipse, and the greys in it",
        "Drag along one axis, then set the width by its side handles.",
    ),
    Tool.POLYGON: ToolHelp(
        "&Polygon",
        "P",
        "Measure any outline, and the greys in it",
        "Click each corner, or trace. Enter or a double-click closes it.",
    ),
    Tool.ANGLE: ToolHelp(
        "&Angle", "A", "Measure an angle", "Click the end of one arm, the corner, and the end of the other."
    ),
    Tool.CALIBRATE: ToolHelp(
        "&Calibrate by Hand",
        "K",
        "Set the scale from a length that you know",
        "Drag along something whose length you know, such as the depth scale.",
    ),
    Tool.POINT: ToolHelp(
        "P&oint", "X", "Read a velocity on a Doppler trace, or a depth", "Click the point to read."
    ),
    Tool.ENVELOPE: ToolHelp(
        "En&velope",
        "V",
        "Trace a Doppler spectrum, for its peak velocity, VTI and resistive index",
        "Trace the spectrum's edge for one beat, to the end of diastole; or click along it, then Enter.",
    ),
    Tool.M_MODE: ToolHelp(
        "&M-mode",
        "W",
        "Show what a line on a cine crosses, over time",
        "Drag a line across what moves, or click both ends.",
    ),
    Tool.ARROW: ToolHelp(
        "A&rrow", "R", "Point at something", "Drag from the tail to the tip, or click both."
    ),
    Tool.TEXT: ToolHelp("&Text", "T", "Write on the image", "Click where the words belong."),
}
