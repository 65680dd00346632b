"""OpenGL textures and shader programs, and the hand-over from CUDA."""

import OpenGL

# Checking for errors after every call is slow. The renderers call `check_gl` once a frame instead.
OpenGL.ERROR_CHECKING = False
