"""The `index` command."""


def index() -> None:  # SKELETON
    """List."""
