"""Where the frame lies in its pane, given zoom and pan. Lengths on the screen are device pixels."""

from echolume.gl_interop.frame_renderer import Box

_MAX_ZOOM = 64.0
_MARGINS_IN_A_PANE = 5


class Viewport:
    """A frame's zoom and pan. Zoom is device pixels per frame pixel, along that pixel's shorter side."""

    def __init__(self) -> None:
        self._size = (1.0, 1.0)
        self._zoom: float | None = None  # None follows the pane's size.
        self._centre = (0.5, 0.5)
        self.fitted_zoom: float | None = None  # Used while it is fitted, in place of filling the pane.
        self.margin = 0.0  # Kept free to the right of a fitted frame, unless the pane is narrow.

    @property
    def fitted(self) -> bool:
        return self._zoom is None

    def set_frame(self, rows: float, columns: float, aspect: float) -> None:
        """Set the frame's size, and fit it. `aspect` is a pixel's height over its width."""
        self._size = (columns * max(1, 1 / aspect), rows * max(1, aspect))
        self.fit()

    def fit(self) -> None:
        self._zoom = None
        self._centre = (0.5, 0.5)

    def zoom(self, pane: Box) -> float:
        return self._zoom or self.fitted_zoom or self.fitting_zoom(pane)

    def fitting_zoom(self, pane: Box) -> float:
        return min(max(self._room(pane), 1) / self._size[0], max(pane.height, 1) / self._size[1])

    def impose_zoom(self, zoom: float, *, fitted: bool) -> None:
        """Take this zoom, even past the usual limits, in order to match another view."""
        if fitted and not self.fitted:
            self.fit()
        self._zoom = None if fitted else zoom
        self.fitted_zoom = zoom if fitted else None

    def set_zoom(self, zoom: float, pane: Box, about: tuple[float, float] | None = None) -> None:
        """Zoom, keeping the point `about` over the same spot of the frame."""
        x, y = about or (pane.left + pane.width / 2, pane.top + pane.height / 2)
        before = self.frame_box(pane)
        fitting = self.fitting_zoom(pane)
        present = self.zoom(pane)  # An imposed zoom may be past the limits.
        self._zoom = min(max(zoom, min(fitting / 2, 0.5, present)), max(_MAX_ZOOM, fitting, present))
        width, height = (side * self._zoom for side in self._size)
        self._move_centre(
            (x - before.left) / before.width + (pane.left + pane.width / 2 - x) / width,
            (y - before.top) / before.height + (pane.top + pane.height / 2 - y) / height,
        )

    def pan(self, dx: float, dy: float, pane: Box) -> None:
        box = self.frame_box(pane)
        self._move_centre(self._centre[0] - dx / box.width, self._centre[1] - dy / box.height)

    def move_by(self, right: float, down: float, pane: Box) -> None:
        """Move the view over the frame, by fractions of the pane."""
        self.pan(-right * pane.width, -down * pane.height, pane)

    def frame_box(self, pane: Box) -> Box:
        width, height = (side * self.zoom(pane) for side in self._size)
        middle = min(pane.width / 2, self._room(pane) - width / 2) if self.fitted else pane.width / 2
        # On whole pixels, so that 100% shows the frame's own values.
        left = round(middle - self._centre[0] * width) + pane.left
        top = round(pane.height / 2 - self._centre[1] * height) + pane.top
        return Box(left, top, width, height)

    def _room(self, pane: Box) -> float:
        return pane.width - self.margin if pane.width >= _MARGINS_IN_A_PANE * self.margin else pane.width

    def _move_centre(self, x: float, y: float) -> None:
        self._centre = (min(max(x, 0), 1), min(max(y, 0), 1))  # The frame cannot be lost off the edge.
