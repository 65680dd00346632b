"""OpenGL textures and shader programs, and the hand-over from CUDA."""
