"""CuPy launchers for the kernels in `kernels/`. They implement `echolume.contract`."""
