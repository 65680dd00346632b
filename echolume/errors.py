"""The errors that Echolume raises on purpose. Their text is written for the user."""


class EcholumeError(Exception):
    """Base of every error whose message can be shown as it stands."""


class InputError(EcholumeError, ValueError):
    """A file, array or setting cannot be used."""


class GpuMemoryError(InputError):
    """The work is too large for the GPU's free memory. The CPU might manage it."""


class BackendError(EcholumeError, RuntimeError):
    """A device or library that the work needs is missing, or cannot do it."""


class Cancelled(EcholumeError):
    """The user stopped the work."""
