"""CuPy launchers for the kernels in `kernels/`. `echolume.cpu` holds their twins."""
