"""Opening raw lines, and the controls that turn them into a picture."""

from echolume.app.ultrasound.feature import Feature


class Lines(Feature):
    pass  # SKELETON
