"""The measuring tools and their page."""

from echolume.app.ultrasound.feature import Feature


class Measuring(Feature):
    pass
