"""Masks: label maps on a volume's grid, and 3D Slicer's segmentations."""
