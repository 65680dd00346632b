"""The jobs that OMP does: signals, images and RF lines."""
