"""OpenGL textures and shader programs, and the hand-over from CUDA."""

import OpenGL

# Asking the driver for errors after every call delays a frame. `FrameRenderer` asks once for each.
OpenGL.ERROR_CHECKING = False
