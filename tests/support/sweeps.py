"""Sweeps through scenes whose shape is known exactly."""

import struct

import numpy as np
from scipy.spatial.transform import Rotation

from echolume import Clip
from support.scanner import message

SHAPE = (120, 150)
PIXEL = 0.2
BALL_CENTRE = np.array([15.0, 12.0, 10.0])
BALL_RADIUS = 5.0


def poses_along(depths, tilts=0.0, turn=(0, 0, 0), pixel=PIXEL):
    """Frames at these z, each tilted about its top edge; then all of them turned about the ball."""
    poses = np.tile(np.eye(4), (len(depths), 1, 1))
    angles = np.broadcast_to(tilts, len(depths))[:, None] * [1, 0, 0]
    poses[:, :3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * pixel
    poses[:, 2, 3] = depths
    whole = np.eye(4)
    whole[:3, :3] = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    whole[:3, 3] = BALL_CENTRE - whole[:3, :3] @ BALL_CENTRE
    return whole @ poses


def ball(points):
    return np.where(np.linalg.norm(points - BALL_CENTRE, axis=-1) <= BALL_RADIUS, 220, 20)


def frames_of(scene, poses, shape=SHAPE):
    rows, columns = np.indices(shape)
    pixels = np.stack([columns, rows, 0 * rows, 1 + 0 * rows], axis=-1)
    return np.array([scene(pixels @ pose[:3].T) for pose in poses]).astype(np.uint8)


def clip_of(frames, poses=None, **options):
    return Clip("scene", len(frames), frames.__getitem__, poses=poses, **options)


def voxel_centres(volume):
    """In the tracker's coordinates, which are the affine's with x and y negated."""
    k, j, i = np.indices(volume.shape)
    return np.stack([i, j, k, 1 + 0 * k], axis=-1) @ volume.affine[:3].T * (-1, -1, 1)


def speckle(shape, seed, level=110):
    from scipy import ndimage

    noise = np.random.default_rng(seed).normal(size=(2, *shape))
    envelope = np.hypot(*ndimage.gaussian_filter(noise, [0] * (len(shape) - 1) + [0.8, 1.3]))
    return np.clip(level + 30 * np.log(envelope / envelope.mean()), 8, 255).astype(np.uint8)


def write_sequence(path, frames, poses, *, name="ImageToReference", orientation="MF"):
    """Write a sequence as PLUS does. A pose with NaN in it gets the status INVALID."""
    count, rows, columns = frames.shape
    lines = ["ObjectType = Image", "NDims = 3", f"DimSize = {columns} {rows} {count}"]
    lines += ["ElementType = MET_UCHAR", f"UltrasoundImageOrientation = {orientation}"]
    for n, pose in enumerate(poses):
        valid = np.isfinite(pose).all()
        numbers = " ".join(map(str, (pose if valid else np.eye(4)).ravel()))
        lines.append(f"Seq_Frame{n:04}_{name}Transform = {numbers}")
        lines.append(f"Seq_Frame{n:04}_{name}TransformStatus = {'OK' if valid else 'INVALID'}")
        lines.append(f"Seq_Frame{n:04}_Timestamp = {n / 20}")
    path.write_bytes("\n".join([*lines, "ElementDataFile = LOCAL", ""]).encode() + frames.tobytes())
    return path


def write_config(path, reconstruction="", pixel=PIXEL):
    """Write a configuration whose calibration only scales."""
    matrix = " ".join(map(str, np.diag([pixel, pixel, pixel, 1]).ravel()))
    path.write_text(
        f'<PlusConfiguration><CoordinateDefinitions><Transform From="Image" To="Probe" Matrix="{matrix}"/>'
        f"</CoordinateDefinitions><VolumeReconstruction {reconstruction}/></PlusConfiguration>"
    )
    return path


def write_uncalibrated(path, frames, poses):
    """Write a sequence that gives these poses with `write_config`'s calibration."""
    return write_sequence(path, frames, poses / [PIXEL, PIXEL, PIXEL, 1], name="ProbeToReference")


def stream_message(frame, pose, stamp):
    """An IMAGE message with its pose inside, as PlusServer sends it. Its origin is the picture's middle."""
    rows, columns = frame.shape
    normal = np.cross(pose[:3, 0], pose[:3, 1])
    middle = pose[:3] @ ((columns - 1) / 2, (rows - 1) / 2, 0, 1)
    vectors = [*pose[:3, 0], *pose[:3, 1], *normal / np.linalg.norm(normal) ** 0.5, *middle]
    head = struct.pack(">HBBBB3H12f6H", 1, 1, 3, 2, 1, columns, rows, 1, *vectors, 0, 0, 0, columns, rows, 1)
    return message(head + frame.tobytes(), device="Image_Reference", stamp=stamp)
