"""A picture on its way into a texture."""

import time
from collections.abc import Callable, Iterator

from echolume.backends import is_device_array, on_host
from echolume.gl_interop.cuda_link import InteropError
from echolume.gl_interop.volume_texture import VolumeTextures
from echolume.volume_view.picture import VolumePicture


class Slot:
    """The newest picture is `wanted`. One that is half loaded is finished first, or none might ever be."""

    def __init__(self, interop_failed: Callable[[str], object]) -> None:
        self.wanted: VolumePicture | None = None  # Kept in case the context has to be rebuilt.
        self.loaded: VolumePicture | None = None
        self.through_interop = False
        self.textures = VolumeTextures()
        self._interop_failed = interop_failed
        self._interop_works = True
        self._pieces: Iterator[None] | None = None

    @property
    def behind(self) -> bool:
        return self.wanted is not self.loaded

    def load(self, deadline: float) -> bool:
        """Go on until that `perf_counter` time, with the context current. Return whether it is whole."""
        if self._pieces is None and self.wanted is not None and self.behind:
            self.loaded, self._pieces = None, self._fill(self.wanted)
        pieces, self._pieces = self._pieces, None  # After a failure, it starts again.
        for _ in pieces or ():
            if time.perf_counter() > deadline:
                self._pieces = pieces
                return False
        return True

    def clear(self) -> None:
        self.wanted = self.loaded = self._pieces = None

    def release_gl(self, *, lost: bool) -> None:
        self.textures.close(lost=lost)
        self.loaded = self._pieces = None

    def _fill(self, picture: VolumePicture) -> Iterator[None]:
        self.through_interop = self._interop_works and is_device_array(picture.codes)
        if self.through_interop:
            try:
                yield from self.textures.fill(picture.codes, picture.ranges)
            except InteropError as error:
                self.through_interop = self._interop_works = False
                self.textures.close()
                self._interop_failed(str(error))
        if not self.through_interop:
            yield from self.textures.fill(on_host(picture.codes), on_host(picture.ranges))
        self.loaded = picture
