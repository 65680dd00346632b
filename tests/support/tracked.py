"""A tracked sweep, and its PLUS files, written by hand so that they share no code with the product."""

import numpy as np
from scipy.spatial.transform import Rotation

from support.frames import stack


def rigid(turn, shift):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    matrix[:3, 3] = shift
    return matrix


COUNT = 6
FRAMES = stack(COUNT, (24, 32))
SPACING = (0.25, 0.2)
IMAGE_TO_PROBE = rigid((0.3, -1.2, 0.5), (15, 49, -8)) @ np.diag([0.2, 0.25, 0.2, 1])
PROBE = np.array([rigid((1, 0.02 * n, 0.4), (170 + n, -98, 0.5 * n)) for n in range(COUNT)])
REFERENCE = np.array([rigid((0.2, 2, 0.001 * n), (264, 93 + 0.1 * n, 3)) for n in range(COUNT)])
POSES = np.linalg.inv(REFERENCE) @ PROBE @ IMAGE_TO_PROBE
STAMPS = 215 + np.arange(COUNT) / 16


def text(matrix):
    return " ".join(map(repr, np.ravel(matrix).tolist()))


def without(poses, *invalid):
    poses = poses.copy()
    poses[list(invalid)] = np.nan
    return poses


def write_config(path, settings="", **transforms):
    elements = (
        '<Transform From="{}" To="{}" Matrix="{}"/>'.format(*name.split("To"), text(matrix))
        for name, matrix in (transforms or {"ImageToProbe": IMAGE_TO_PROBE}).items()
    )
    definitions = f"<CoordinateDefinitions>{''.join(elements)}</CoordinateDefinitions>"
    path.write_text(f"<PlusConfiguration>{definitions}<VolumeReconstruction {settings}/></PlusConfiguration>")
    return path


def write_sweep(path, changes=None, frames=FRAMES, **transforms):
    """Write a .mha or .nrrd file. `changes` adds lines, replaces them, or with None removes them."""
    transforms = transforms or {"ProbeToTracker": PROBE, "ReferenceToTracker": REFERENCE}
    count, rows, columns = frames.shape
    fields = {}
    for index in range(count):
        for name, matrices in transforms.items():
            fields[f"Seq_Frame{index:04}_{name}Transform"] = text(matrices[index])
            fields[f"Seq_Frame{index:04}_{name}TransformStatus"] = "OK"
        fields[f"Seq_Frame{index:04}_Timestamp"] = f"{STAMPS[index]:.6f}"
    fields = {key: value for key, value in (fields | (changes or {})).items() if value is not None}
    if path.suffix == ".nrrd":
        head = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: {columns} {rows} {count}\n"
        head += "kinds: domain domain list\nencoding: raw\n"
        head += "".join(f"{key}:={value}\n" for key, value in fields.items()) + "\n"
    else:
        head = f"ObjectType = Image\nNDims = 3\nDimSize = {columns} {rows} {count}\nElementType = MET_UCHAR\n"
        head += "".join(f"{key} = {value}\n" for key, value in fields.items()) + "ElementDataFile = LOCAL\n"
    path.write_bytes(head.encode() + frames.tobytes())
    return path
