"""Between channels and keV."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class EnergyAxis:
    """Channel i is centred on i, and spans `edges[i]` to `edges[i + 1]`. Past the ends it stays at them."""

    edges: np.ndarray

    def energy(self, channel: Any) -> Any:
        return np.interp(channel, self._bounds, self.edges)

    def channel(self, energy: Any) -> Any:
        return np.interp(energy, self.edges, self._bounds)

    def gain(self, channel: Any) -> Any:
        """keV for each channel."""
        return np.interp(channel, self._bounds[1:] - 0.5, np.diff(self.edges))

    @property
    def _bounds(self) -> np.ndarray:
        return np.arange(len(self.edges)) - 0.5
