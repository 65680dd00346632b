"""Triangle meshes, and saving them as STL, PLY or OBJ."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.staging import staged

MESH_FORMATS = {".stl": "STL", ".ply": "PLY", ".obj": "OBJ"}
SPACES = {"LPS": (-1.0, -1.0, 1.0), "RAS": (1.0, 1.0, 1.0)}  # The factors on RAS coordinates.
_STL_HEADER_BYTES = 80


@dataclass(frozen=True, eq=False)
class Mesh:
    """`vertices` are in RAS millimetres. Each row of `faces` is anticlockwise when seen from outside.

    No two vertices are closer than `clearance`.
    """

    vertices: np.ndarray
    faces: np.ndarray
    clearance: float

    @property
    def area(self) -> float:
        """In mm²."""
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)


def write_mesh(path: Path, mesh: Mesh, space: str, units: str) -> None:
    """Save a mesh, whole or not at all. The file names its `space` in the way that 3D Slicer looks for."""
    with errors_prefixed(str(path)):
        content = _encoded(path.suffix.lower(), mesh, space, f"Echolume output. UNITS={units} SPACE={space}")
    with staged([path], keep_names=False) as (temporary,):
        temporary.write_bytes(content)


def _encoded(suffix: str, mesh: Mesh, space: str, comment: str) -> bytes:
    import trimesh
    from trimesh.exchange import obj, ply, stl

    solid = trimesh.Trimesh(mesh.vertices * SPACES[space], mesh.faces, process=False)
    if suffix == ".obj":
        digits = max(3 - math.floor(math.log10(mesh.clearance)), 1)
        return obj.export_obj(solid, include_normals=False, digits=digits, header=comment).encode()
    if 2 * np.spacing(np.float32(np.abs(mesh.vertices).max())) > mesh.clearance:
        raise InputError(
            f"{MESH_FORMATS[suffix]} has too few digits for voxels so small and so far from the origin; "
            "save it as .obj"
        )
    if suffix == ".stl":
        return comment.encode().ljust(_STL_HEADER_BYTES) + stl.export_stl(solid)[_STL_HEADER_BYTES:]
    content = ply.export_ply(solid, vertex_normal=False)
    return content.replace(b"\nelement vertex", f"\ncomment {comment}\nelement vertex".encode(), 1)
