"""Reading and checking a mesh without the library that wrote it."""

import numpy as np
import pytest

STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def read_stl(path):
    corners = np.frombuffer(path.read_bytes(), STL_FACE, offset=84)["corners"].reshape(-1, 3)
    vertices, faces = np.unique(corners + np.float32(0), axis=0, return_inverse=True)
    return vertices.astype(float), faces.reshape(-1, 3)


def solid_of(vertices, faces):
    edges = np.concatenate([faces[:, [0, 1]], faces[:, [1, 2]], faces[:, [2, 0]]]).astype(np.int64)
    forward, backward = (np.sort(edges @ order) for order in ([len(vertices), 1], [1, len(vertices)]))
    assert np.diff(forward).all() and np.array_equal(forward, backward)
    a, b, c = vertices[faces.T]
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).all()
    centred = np.float32(vertices - vertices.mean(axis=0))
    manifold3d = pytest.importorskip("manifold3d")
    solid = manifold3d.Manifold(manifold3d.Mesh(centred, np.uint32(faces)))
    assert solid.status() == manifold3d.Error.NoError
    assert solid.num_vert() == len(vertices)  # It would split a vertex at which two cones meet.
    return solid
