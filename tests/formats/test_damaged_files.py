"""Files that are cut short, mislabelled or enormous get one line from every reader."""

import base64
import contextlib
import gzip
import io
import json
import re
import struct
import subprocess
import sys
import warnings
import zipfile
import zlib
from functools import partial

import nibabel as nib
import numpy as np
import pytest
from nibabel.cifti2.cifti2_axes import BrainModelAxis, ScalarAxis
from nibabel.freesurfer import io as freesurfer
from PIL import Image

from morphosphere import io as formats
from morphosphere.core import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.icosphere import icosphere
from morphosphere.io.arrays import read_array
from morphosphere.io.files import read_json
from morphosphere.io.frames import read_frames
from morphosphere.io.lookup import read_lookup
from morphosphere.io.responses import read_response
from morphosphere.io.vtk import write_vtk

MESH = icosphere(2)
VALUES = np.sin(np.arange(MESH.n_vertices), dtype=np.float32)
VOXELS = np.random.default_rng(0).integers(0, 9, (12, 12, 12), np.uint8)
PAGE = b"<!DOCTYPE html>\n<html><body>" + b"<p>Please sign in, to download.</p>\n" * 40
CIFTI_AXES = (ScalarAxis(["x"]), BrainModelAxis.from_mask(np.ones(len(VALUES)), "CortexLeft"))


def image(kind, values=VOXELS):
    return kind(values, np.eye(4)).to_filename


def annotation(path):
    freesurfer.write_annot(path, (VALUES > 0) * 1, np.array([[9, 0, 0, 0], [0, 9, 0, 0]]), "ab")


BINARY = {
    "lh.white": (
        formats.read_surface,
        lambda p: freesurfer.write_geometry(p, MESH.vertices, MESH.faces, ""),
    ),
    "a.surf.gii": (formats.read_surface, partial(formats.write_surface, mesh=MESH)),
    "a.vtk": (formats.read_surface, partial(write_vtk, mesh=MESH)),
    "lh.curv": (formats.read_map, partial(freesurfer.write_morph_data, values=VALUES)),
    "a.shape.gii": (formats.read_map, partial(formats.write_map, values=VALUES)),
    "lh.map.mgh": (formats.read_map, image(nib.MGHImage, VALUES[:, None, None])),
    "a.dscalar.nii": (
        partial(formats.read_map, hemi="L"),
        nib.Cifti2Image(VALUES[None], CIFTI_AXES).to_filename,
    ),
    "lh.a.annot": (formats.read_labels, annotation),
    "a.nii": (formats.read_image, image(nib.Nifti1Image)),
    "a.nii.gz": (formats.read_image, image(nib.Nifti2Image)),
    "a.mgz": (formats.read_label_map, image(nib.MGHImage)),
    "a.npy": (read_array, partial(np.save, arr=VALUES)),
    "a.npz": (
        formats.read_coefficients,
        partial(formats.write_coefficients, series=Spharm(VALUES[:49])),
    ),
    "a.png": (partial(read_frames, pixel_size=1), Image.fromarray(VOXELS.reshape(36, 48)).save),
    "a.mat": (formats.read_affine, partial(formats.write_affine, matrix=np.eye(4))),
    "a.h5": (formats.read_affine, partial(formats.write_affine, matrix=np.eye(4))),
}
READERS = {name: read for name, (read, _) in BINARY.items()} | {
    "a.tsv": partial(formats.read_table, key="participant_id"),
    "a.json": read_json,
    "a.b": formats.read_mrtrix_gradients,
    "a.csv": read_array,
    "a.lut": read_lookup,
    "a.response": partial(read_response, b=1000),
    "a.label": partial(formats.read_mask, n_vertices=len(VALUES)),
    "a.txt": formats.read_affine,
}


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    for name, (read, write) in BINARY.items():
        write(folder / name)
        read(folder / name)
    return {name: (folder / name).read_bytes() for name in BINARY}


@pytest.fixture
def refusal(tmp_path, capfd):
    def refused(name, content):
        (path := tmp_path / name).write_bytes(content)
        with warnings.catch_warnings(action="error"), pytest.raises(InputError) as raised:
            READERS[name](path)
        message = str(raised.value)
        assert message.startswith(str(path))
        assert "\n" not in message
        assert len(message) < 2 * len(str(path)) + 500
        assert capfd.readouterr() == ("", "")
        return message

    return refused


@pytest.mark.parametrize("name", BINARY)
def test_a_file_cut_anywhere_is_refused(name, good, refusal):
    for share in (0.01, 0.05, 0.2, 0.5, 0.7, 0.9):
        refusal(name, good[name][: int(share * len(good[name]))])


@pytest.mark.parametrize("name", READERS)
def test_every_other_kind_of_file_is_refused(name, good, refusal):
    for other in good.keys() - {name}:
        refusal(name, good[other])


@pytest.mark.parametrize("name", BINARY)
def test_a_web_page_is_called_one(name, refusal):
    assert "is a web page" in refusal(name, PAGE)


@pytest.mark.parametrize(
    ("name", "other", "said"),
    [
        ("a.nii", "a.nii.gz", "compressed with gzip"),
        ("a.nii.gz", "a.nii", "uncompressed NIfTI"),
        ("lh.white", "a.nii", "NIfTI image"),
        ("lh.white", "a.surf.gii", "GIFTI file"),
        ("a.surf.gii", "lh.white", "FreeSurfer surface"),
        ("a.nii", "a.dscalar.nii", "is a CIFTI file"),
        ("a.tsv", "a.npz", "zip archive"),
    ],
)
def test_a_mislabelled_file_is_named_for_what_it_is(name, other, said, good, refusal):
    assert said in refusal(name, good[other])


def test_a_transform_never_loses_its_end_in_silence(refusal, tmp_path, rng):
    text = formats.write_affine(tmp_path / "whole.txt", np.eye(4)).read_bytes()
    assert "is truncated" in refusal("a.txt", text.partition(b"Fixed")[0])
    field = nib.Nifti1Image(rng.random((9, 9, 9, 1, 3)), np.eye(4))
    field.header.set_intent("vector")
    (tmp_path / "warp.nii.gz").write_bytes(gzip.compress(field.to_bytes())[:-2000])
    with pytest.raises(InputError, match="truncated"):
        formats.read_transform(tmp_path / "warp.nii.gz")


def test_a_flipped_bit_in_a_compressed_image_is_noticed(good, refusal):
    content = bytearray(gzip.compress(good["a.nii"], compresslevel=0))
    content[1000] ^= 1
    assert "CRC" in refusal("a.nii.gz", content)


@pytest.mark.parametrize("name", sorted(BINARY.keys() - {"a.h5", "a.mat"}))
def test_a_damaged_header_is_read_or_refused_in_silence(name, good, tmp_path, capfd, rng):
    for _ in range(40):
        content = np.frombuffer(good[name], np.uint8).copy()
        content[rng.integers(0, 350, 3)] = rng.choice([0, 1, 48, 127, 128, 255], 3)
        (tmp_path / name).write_bytes(content)
        with warnings.catch_warnings(action="error"), contextlib.suppress(InputError):
            READERS[name](tmp_path / name)
    assert capfd.readouterr() == ("", "")


def packed_zeros(megabytes, wbits):
    """Unfinished, since a reader must give up long before the end. One block is repeated."""
    stream = zlib.compressobj(wbits=wbits)
    first, block = (stream.compress(bytes(10**6)) + stream.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + block * megabytes


def enormous(good):
    """By name: content, and what the refusal says."""

    def patched(name, offset, layout, *values):
        content = bytearray(good[name])
        struct.pack_into(layout, content, offset, *values)
        return bytes(content)

    def archive(header, claimed=None):
        with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as members:
            members.writestr("format.npy", header)
            members.filelist[0].file_size = claimed or len(header)
        return stream.getvalue() + bytes(400)

    gifti, bomb = good["a.shape.gii"], base64.b64encode(packed_zeros(3000, 15))
    inflating = re.sub(rb"<Data>.*</Data>", b"<Data>%s</Data>" % bomb, gifti, flags=re.DOTALL)
    wide = gifti.replace(b'Dimensionality="1"', b'Dimensionality="2" Dim1="9000000"')
    blanks = gzip.compress(gifti.partition(b"<DataArray")[0]) + gzip.compress(b" " * 10**6) * 3000
    long_array = good["a.npy"].replace(b"(162,), }        ", b"(16200000000,), }")
    table = 4 + 8 * len(VALUES)
    return {
        "vertices.white": (patched("lh.white", 5, ">I", 2**31), "the limit is 5,000,000"),
        "faces.white": (patched("lh.white", 9, ">I", 2**31), "the limit is 12,000,000"),
        "long.curv": (patched("lh.curv", 3, ">I", 2**31), "the limit is 5,000,000"),
        "long.annot": (patched("lh.a.annot", 0, ">i", 2**31 - 1), "2,147,483,647 vertices"),
        "path.annot": (patched("lh.a.annot", table + 12, ">i", 2**31 - 1), "truncated"),
        "long.map.mgh": (patched("lh.map.mgh", 4, ">i", 2**30), "the limit is 5,000,000"),
        "wide.map.mgh": (patched("lh.map.mgh", 16, ">i", 2**30), "the limit is 2,000 MB"),
        "inflating.shape.gii": (inflating.replace(b"Base64B", b"GZipBase64B"), "does not unpack"),
        "long.shape.gii": (gifti.replace(b'"162"', b'"900000000"'), "the limit is 5,000,000"),
        "wide.shape.gii": (wide, "the limit is 2,000 MB"),
        "blank.shape.gii.gz": (blanks, "far more than its arrays declare"),
        "wide.dscalar.nii": (patched("a.dscalar.nii", 56, "<q", 2**30), "the limit is 2,000 MB"),
        "large.nii": (patched("a.nii", 42, "<3h", 3000, 3000, 3000), "limit is 200,000,000"),
        "long.nii": (patched("a.nii", 40, "<5h", 4, 500, 500, 500, 999), "8,000,000,000 in all"),
        "hollow.nii.gz": (
            gzip.compress(patched("a.nii", 40, "<5h", 4, 500, 500, 500, 60)),
            "is truncated",
        ),
        "zeros.nii.gz": (packed_zeros(3000, 31), "no NIfTI header"),
        "zeros.mgz": (packed_zeros(3000, 31), "no MGH header"),
        "long.npy": (long_array, "truncated"),
        "long.npz": (archive(long_array), "too short for its shape"),
        "inflating.npz": (archive(long_array, 4 * 10**9), "the limit is 2,000 MB"),
        "long.vtk": (
            good["a.vtk"].replace(b"POINTS 162", b"POINTS 900000000"),
            "limit is 5,000,000",
        ),
        "long.tsv": (b"participant_id" + b"\n1" * 3_000_000, "the limit is 2,000,000 rows"),
        "long.b": (b"0 0 1 1000\n" * 6000, "at most 5,000 volumes"),
        "deep.json": (b"[" * 10**6, "cannot be read as JSON"),
    }


UNDER_A_CAP = """
import json, resource, sys
from functools import partial
from pathlib import Path
import psutil
from morphosphere import io
from morphosphere.core import InputError
from morphosphere.io.arrays import read_array
from morphosphere.io.files import read_json

readers = {
    (".white", ".vtk"): io.read_surface,
    (".curv", ".mgh", ".gii", ".gii.gz", ".dscalar.nii"): partial(io.read_map, hemi="L"),
    (".nii", ".nii.gz", ".mgz"): partial(io.read_image, channels=True),
    ".annot": io.read_labels, ".npy": read_array, ".npz": io.read_coefficients, ".json": read_json,
    ".tsv": partial(io.read_table, key="participant_id"), ".b": io.read_mrtrix_gradients,
}
cap = psutil.Process().memory_info().vms + 200 * 10**6
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
said = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        next(read for ends, read in readers.items() if path.name.endswith(ends))(path)
    except (InputError, MemoryError) as error:
        said[path.name] = str(error)
print(json.dumps(said))
"""


def test_enormous_claims_are_refused_within_200_mb(good, tmp_path):
    cases = enormous(good)
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    for name in ("huge.tsv", "huge.json", "huge.b", "huge.vtk", "huge.annot"):
        with (tmp_path / name).open("wb") as sparse:
            sparse.truncate(3 * 10**9)
        cases[name] = (None, "holds 3,000 MB; the limit is")
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, tmp_path], capture_output=True)
    assert done.stderr == b""
    said = json.loads(done.stdout)
    assert {n: said.get(n) for n, (_, words) in cases.items() if words not in said.get(n, "")} == {}
