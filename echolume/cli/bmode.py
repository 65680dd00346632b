"""`echolume bmode`."""


def bmode() -> None:
    """Turn RF, IQ or pre-scan lines into a calibrated clip."""
    raise NotImplementedError  # SKELETON
