"""`echolume sweep`."""


def sweep() -> None:
    """Make a volume from a sweep of frames."""
    raise NotImplementedError  # SKELETON
