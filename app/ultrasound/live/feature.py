"""Connecting to scanners, recording and serving."""

from echolume.app.ultrasound.feature import Feature


class Live(Feature):
    pass
