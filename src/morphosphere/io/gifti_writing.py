"""Write GIFTI's XML. The coded arrays go straight to the file, and through no XML library."""

import html
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nibabel.nifti1 import intent_codes
from pybase64 import b64encode

from morphosphere.core.labels import Region
from morphosphere.io.gzip_writing import zlib_stream

_START = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE GIFTI SYSTEM "http://www.nitrc.org/frs/download.php/115/gifti.dtd">\n'
)
_IDENTITY = "\n".join(" ".join(f"{entry:10.6f}" for entry in row) for row in np.eye(4))
_CHANNELS = ("Red", "Green", "Blue", "Alpha")
_MOST_DEFLATED_FACES = 1_000_000


class GiftiArray(NamedTuple):
    """Floats are stored as float32, and anything else as int32. Only points have a ``frame``."""

    data: Any
    intent: str
    meta: Mapping[str, str]
    frame: str | None = None


def write_gifti(
    path: Path,
    arrays: Sequence[GiftiArray],
    meta: Mapping[str, str],
    regions: Mapping[int, Region] | None = None,
) -> Path:
    """``regions`` is the label table."""
    start = f'{_START}<GIFTI Version="1.0" NumberOfDataArrays="{len(arrays)}">'
    with path.open("wb") as file:
        file.write(f"{start}{_metadata(meta)}{_label_table(regions or {})}".encode())
        for array in arrays:
            file.writelines(_data_array(array))
        file.write(b"</GIFTI>")
    return path


def _metadata(meta: Mapping[str, str]) -> str:
    entries = (
        f"<MD><Name>{_text(key)}</Name><Value>{_text(value)}</Value></MD>"
        for key, value in meta.items()
    )
    return f"<MetaData>{''.join(entries)}</MetaData>"


def _label_table(regions: Mapping[int, Region]) -> str:
    rows = []
    for key, region in sorted(regions.items()):
        colour = " ".join(f'{c}="{v}"' for c, v in zip(_CHANNELS, region.colour, strict=True))
        rows.append(f'<Label Key="{key}" {colour}>{_text(region.name)}</Label>')
    return f"<LabelTable>{''.join(rows)}</LabelTable>" if rows else "<LabelTable />"


def _text(value: str) -> str:
    return html.escape(value, quote=False)


def _data_array(array: GiftiArray) -> Iterator[bytes]:
    is_float = array.data.dtype.kind == "f"
    data = np.ascontiguousarray(array.data, "<f4" if is_float else "<i4")
    # Compressing floats, or millions of triangles, takes longer than most methods do.
    is_plain = is_float or (data.ndim > 1 and len(data) > _MOST_DEFLATED_FACES)
    attributes = {
        "Intent": intent_codes.niistring[array.intent],
        "DataType": "NIFTI_TYPE_FLOAT32" if is_float else "NIFTI_TYPE_INT32",
        "ArrayIndexingOrder": "RowMajorOrder",
        "Dimensionality": data.ndim,
        "Encoding": "Base64Binary" if is_plain else "GZipBase64Binary",
        "Endian": "LittleEndian",
        "ExternalFileName": "",
        "ExternalFileOffset": 0,
        **{f"Dim{axis}": length for axis, length in enumerate(data.shape)},
    }
    listed = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    yield f"<DataArray {listed}>{_metadata(array.meta)}{_frame(array.frame)}<Data>".encode()
    if is_plain:
        yield b64encode(data.data)
    else:
        yield _triangles(data.tobytes()) if data.ndim > 1 else b64encode(zlib.compress(data.data))
    yield b"</Data></DataArray>"


def _frame(space: str | None) -> str:
    if not space:
        return ""
    return (
        f"<CoordinateSystemTransformMatrix><DataSpace>{space}</DataSpace>"
        f"<TransformedSpace>{space}</TransformedSpace><MatrixData>{_IDENTITY}</MatrixData>"
        "</CoordinateSystemTransformMatrix>"
    )


@lru_cache(maxsize=4)
def _triangles(content: bytes) -> bytes:
    """A hemisphere's surfaces all share theirs. zlib takes five times as long over them."""
    return b64encode(zlib_stream(np.frombuffer(content, np.uint8)))
