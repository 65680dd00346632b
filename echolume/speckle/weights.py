"""The trained weights. A file is named by its content, so a name in a record never changes meaning."""

import functools
import json

from echolume.network import Network, read_network
from echolume.resources import resource_path, resource_text


def weights_names() -> list[str]:
    return sorted(path.stem for path in resource_path("weights").glob("*.npz"))


@functools.cache
def newest_weights() -> str:
    return json.loads(resource_text("presets.json"))["weights"]


@functools.cache
def load_network(name: str) -> Network:
    return read_network(resource_path(f"weights/{name}.npz"))
