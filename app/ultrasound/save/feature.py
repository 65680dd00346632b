"""Saving clips and views, and batches."""

from echolume.app.ultrasound.feature import Feature


class Saving(Feature):
    pass
