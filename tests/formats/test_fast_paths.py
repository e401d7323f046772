"""Our own GIFTI coding against nibabel's, shared results, and files in packs."""

import gzip
import re

import nibabel as nib
import numpy as np
import pytest

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import Mesh
from morphosphere.core.remembering import forget_idle, remembering
from morphosphere.core.topology import adjacency, closed_surface, neighbours, opposite_halfedges
from morphosphere.io import (
    gifti_parsing,
    read_labels,
    read_map,
    read_surface,
    write_labels,
    write_map,
    write_surface,
)
from morphosphere.io.files import file_digest
from morphosphere.io.packs import is_present, pack_content


def ball(seed, level=2):
    """With its vertices and faces in a random order."""
    rng, sphere = np.random.default_rng(seed), icosphere(level)
    order = rng.permutation(sphere.n_vertices)
    points = rng.uniform(40, 50, (sphere.n_vertices, 1)) * sphere.vertices
    return Mesh(points[order].astype(np.float32), rng.permutation(np.argsort(order)[sphere.faces]))


def test_nibabel_reads_what_we_write_and_text_stays_text(tmp_path):
    mesh, name = ball(0), 'a <Data> & "é" ]]>'
    image = nib.load(write_surface(tmp_path / "a.surf.gii", mesh, "L", space=name))
    np.testing.assert_array_equal(image.darrays[0].data, mesh.vertices)
    np.testing.assert_array_equal(image.darrays[1].data, mesh.faces)
    assert image.darrays[0].meta["CoordinateSpace"] == name
    keys = np.arange(mesh.n_vertices) % 2
    path = write_labels(tmp_path / "a.label.gii", Labels(keys, {1: Region(name, (1, 0.5, 0, 1))}))
    assert nib.load(path).labeltable.get_labels_as_dict()[1] == name
    assert read_labels(path).regions[1].name == name


@pytest.mark.parametrize("encoding", ["ASCII", "B64BIN", "B64GZ"])
@pytest.mark.parametrize("piece", [5, 61, 1 << 22])
def test_any_valid_xml_gives_the_same_values(encoding, piece, tmp_path, monkeypatch):
    """Tags may be cut between pieces, and look-alikes may stand in comments and metadata."""
    monkeypatch.setattr(gifti_parsing, "_PIECE", piece)
    values = np.random.default_rng(1).integers(-999, 999, (2, 300)).astype(np.float32)
    arrays = [nib.gifti.GiftiDataArray(v, encoding=encoding, meta={"Name": "X"}) for v in values]
    plain = nib.GiftiImage(darrays=arrays).to_bytes()
    variants = [
        plain,
        plain.replace(b">X<", b"><![CDATA[<Data>AAAA]]><"),
        plain.replace(b"<Data>", b"<!-- <Data>AAAA --><Data><!-- <Data>AAAA -->"),
        plain.replace(b"<Data>", b"<Data >\n  "),
        plain.replace(b"</Data>", b"&#10;</Data>"),
        re.sub(rb"<Data>([^<]*)", rb"<Data><![CDATA[\1]]>", plain),
    ]
    for text in variants:
        (path := tmp_path / "a.func.gii.gz").write_bytes(gzip.compress(text))
        np.testing.assert_array_equal(read_map(path), values.T)


@pytest.mark.parametrize("seed", range(3))
def test_connectivity_is_that_of_the_definition(seed):
    mesh = ball(seed)
    edges = [
        (a, b) for face in mesh.faces.tolist() for a, b in zip(face, np.roll(face, -1), strict=True)
    ]
    assert opposite_halfedges(mesh).tolist() == [edges.index((b, a)) for a, b in edges]
    assert set(zip(*adjacency(mesh).nonzero(), strict=True)) == set(edges)
    first, second, third = mesh.vertices[mesh.faces.T]
    np.testing.assert_allclose(mesh.area_vectors, np.cross(second - first, third - first) / 2)


@pytest.mark.parametrize("kept", [slice(None), slice(9, None)])
def test_links_follow_each_other_as_matrices_multiply(kept):
    """Also at an open rim, and around two tips that each have 50 neighbours."""
    turn = np.arange(50)
    sides = np.column_stack([turn, np.roll(turn, -1), np.full(50, 50)])
    faces = np.vstack([sides, np.column_stack([sides[:, 1::-1], np.full(50, 51)])])
    mesh = Mesh(np.zeros((52, 3)), faces[kept])
    links, matrix = neighbours(mesh), adjacency(mesh).toarray()
    starts, ends = links.followed_by(links)
    found = [sorted(row) for row in np.split(ends, starts[1:-1])]
    assert found == [np.flatnonzero(row).tolist() for row in matrix @ matrix]


def test_two_spheres_that_touch_at_two_points_are_no_sphere():
    """Every edge is paired, it is one piece, and V - E + F = 2."""
    one = icosphere(1)
    numbers = np.r_[0, 42:52, 11, 52:82]
    points = np.vstack([one.vertices, np.delete(one.vertices, [0, 11], axis=0) * [2, 2, 1]])
    with pytest.raises(InputError, match="2 non-manifold pinches"):
        closed_surface(Mesh(points, np.vstack([one.faces, numbers[one.faces]])))


def test_a_file_is_shared_only_within_a_scan_and_while_its_content_lasts(tmp_path):
    path, values = write_surface(tmp_path / "a.surf.gii", ball(0)), np.arange(1.0, 163)
    measure = write_map(tmp_path / "a.shape.gii", values)
    assert read_surface(path) is not read_surface(path)
    with remembering():
        first = read_surface(path)
        assert read_surface(path) is first
        read_map(measure)[:] = 0
        np.testing.assert_array_equal(read_map(measure), values)
        write_surface(path, first.with_vertices(-first.vertices[:, [1, 0, 2]]))
        np.testing.assert_array_equal(read_surface(path).vertices[:, 2], -first.vertices[:, 2])


def test_what_no_step_asks_for_any_more_is_forgotten(tmp_path):
    path = write_surface(tmp_path / "a.surf.gii", ball(0))
    with remembering():
        first = read_surface(path)
        for _ in range(50):
            forget_idle()
            assert read_surface(path) is first
        for _ in range(50):
            forget_idle()
        assert read_surface(path) is not first


def test_a_packed_file_keeps_its_path_and_checksum(tmp_path):
    (folder := tmp_path / "sub-1/ses-a/anat").mkdir(parents=True)
    path = write_map(folder / "a.shape.gii", values := np.arange(500.0))
    digest, pack = file_digest(path), tmp_path / "sub-1/sub-1_ses-a_packed.zip"
    pack.write_bytes(pack_content({"ses-a/anat/a.shape.gii": path.read_bytes()}))
    path.unlink()
    assert (is_present(path), file_digest(path)) == (True, digest)
    np.testing.assert_array_equal(read_map(path), values)
    with pytest.raises(InputError, match="does not exist"):
        read_map(folder / "b.shape.gii")
    spoiled = bytearray(pack.read_bytes())
    spoiled[600] ^= 1
    pack.write_bytes(spoiled)
    with pytest.raises(InputError, match=r"sub-1_ses-a_packed\.zip, which may be damaged"):
        read_map(path)
