"""Keeping Python's garbage collections short. No thread runs during one, the GUI thread included."""

import gc

_MOST_SURVIVORS = 20_000  # A collection looks at about 2,000 objects in a millisecond.
_OLDEST = 2


def _freeze_survivors(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and details["generation"] == _OLDEST and len(gc.get_objects()) > _MOST_SURVIVORS:
        gc.freeze()


def keep_collections_short() -> None:
    """Whenever many objects have survived a full collection, leave them out of later ones.

    They are the libraries' functions and classes, and the tabs: half a million objects in the end. One that
    is left out is still freed with its last reference, but not as a part of a cycle. So whatever holds a
    file's data must be in no cycle once that file is closed.
    """
    if _freeze_survivors not in gc.callbacks:
        gc.callbacks.append(_freeze_survivors)
