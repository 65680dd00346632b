"""NIfTI 1 and 2, as one file or a pair, and the Analyze files that came before them."""

import itertools
import struct
from pathlib import Path

import nibabel

from echolume.formats.parsers.metadata import is_sheared, to_json
from echolume.formats.parsers.nifti import COMMENT_CODE, read_contents
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.parallel import write_gzip
from echolume.formats.volumes.stored import StoredVolume, volume_from_array

_MAX_SHORT = 2**15 - 1


def open_stored(path: Path, index: int) -> StoredVolume:
    found = read_contents(path)
    data = found.data
    metadata = found.metadata.with_notices(after=data.notices)
    return volume_from_array(data.array, found.roles[::-1], index, metadata, found.rescale, data.files)


def write(output: Output) -> list[str]:
    volume = output.header
    header_class = nibabel.Nifti2Header if max(volume.shape) > _MAX_SHORT else nibabel.Nifti1Header
    header = header_class(endianness="<")
    header.set_data_dtype(output.dtype)
    header.set_data_shape(volume.shape[::-1])
    header.set_slope_inter(*output.rescale)
    header.set_xyzt_units("mm" if volume.calibrated else "unknown")
    code = "scanner" if volume.oriented else "aligned"
    header.set_qform(volume.affine, code)
    header.set_sform(volume.affine, code)
    saved_json = to_json(volume, output.record).encode()
    saved_json += bytes(-(len(saved_json) + 8) % 16)
    extension = struct.pack("<B3xii", 1, len(saved_json) + 8, COMMENT_CODE) + saved_json
    header["vox_offset"] = header.sizeof_hdr + len(extension)
    head = header.binaryblock + extension
    if output.name.endswith(".gz"):
        with output.paths[0].open("wb") as file:
            write_gzip(file, itertools.chain([head], (slab.tobytes() for slab in output.slabs)))
    else:
        output.write_after(head)
    if not is_sheared(volume.affine):
        return []
    return [
        "The grid is sheared. NIfTI's sform holds that, but programs built on ITK ignore it; NRRD is safer."
    ]
