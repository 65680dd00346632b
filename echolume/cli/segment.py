"""`echolume segment`."""


def segment() -> None:
    """Grow a segment from a seed, and save its mask or its surface."""
    raise NotImplementedError  # SKELETON
