"""Regional and global values, against FreeSurfer's own for real brains."""

from functools import partial

import numpy as np
import pytest
from nibabel.freesurfer import io as freesurfer
from scipy import sparse

from datasets import SPHERE, write_aparc_aseg, write_subject
from morphosphere.core import InputError
from morphosphere.core.topology import adjacency
from morphosphere.core.volume import Volume
from morphosphere.interfaces.nodes.gather_globals import gather_globals
from morphosphere.interfaces.nodes.global_values import global_values
from morphosphere.interfaces.nodes.regions import regions
from morphosphere.interfaces.nodes.sample_labels import sample_labels
from morphosphere.io import read_labels, read_map, read_surface, read_table, write_table
from morphosphere.io.images import write_image
from morphosphere.io.surfaces import read_partner
from morphosphere.io.volumes import read_label_map
from morphosphere.studies.surfaces.sampled_labels import sampled_aparc
from morphosphere.surface import grey_volume
from morphosphere.surface.regions import anatomical_stats
from morphosphere.surface.sampling import voted_labels
from morphosphere.surface.unsmoothing import unsmooth

COLUMNS = ("numvert", "area", "volume", "thickness", "thicknessstd")


def aparc_stats(path):
    rows = (line.split() for line in path.read_text().splitlines() if line[0] != "#")
    return {name: dict(zip(COLUMNS, map(float, rest), strict=False)) for name, *rest in rows}


def values_of(result):
    table = read_table(result.table, "name")
    return dict(zip(table["name"], map(float, table["value"]), strict=True))


def test_subject1_has_the_digits_of_its_aparc_stats(data, tmp_path):
    folder = data / "subject1"
    files = (folder / "surf/lh.white", folder / "label/lh.aparc.annot")
    made = regions(*files, thickness=folder / "surf/lh.thickness", out_dir=tmp_path)
    table, printed = read_table(made.table, "name"), aparc_stats(folder / "stats/lh.aparc.stats")
    assert table["name"] == list(printed)
    last_digits = {"numvert": 0, "area": 1, "thickness": 1e-3, "thicknessstd": 1e-3}
    for column, digit in last_digits.items():
        theirs = [own[column] for own in printed.values()]
        np.testing.assert_allclose(np.array(table[column], float), theirs, atol=0.51 * digit)


def test_an_fmriprep_subject_without_annotation_gets_freesurfers_regions(data):
    start = data / "aomic/fmriprep/sub-0001/anat/sub-0001"
    inner = start.with_name("sub-0001_hemi-R_smoothwm.surf.gii")
    white = unsmooth(read_surface(inner)).surface
    pial = read_partner(start.with_name("sub-0001_hemi-R_pial.surf.gii"), inner, white)
    image = start.with_name("sub-0001_desc-aparcaseg_dseg.nii.gz")
    labels, _ = sampled_aparc(image, white, pial, "R")
    thickness = read_map(data / "aomic/freesurfer-values/rh.thickness")
    found = anatomical_stats(white, labels, thickness=thickness, volume=grey_volume(white, pial))
    printed = aparc_stats(data / "aomic/freesurfer-values/rh.aparc.stats")
    keys = {region.name: key for key, region in labels.regions.items()}
    for column in ("area", "volume", "thickness"):
        errors = [abs(found[column][keys[n]] / own[column] - 1) for n, own in printed.items()]
        assert np.median(errors) < 0.03, column


def test_averaging_neighbours_is_undone_and_an_unsmoothed_surface_is_left(data):
    white = read_surface(data / "freesurfer/sub-ecog/surf/rh.white")
    links = adjacency(white) + sparse.eye_array(white.n_vertices)
    points = white.vertices
    for _ in range(3):
        points = links @ points / links.sum(axis=1)[:, None]
    area, smoothed = white.face_areas.sum(), white.with_vertices(points)
    assert smoothed.face_areas.sum() < 0.95 * area
    # The finest ripples are lost for good, and hold well under a hundredth of the area.
    assert unsmooth(smoothed).surface.face_areas.sum() == pytest.approx(area, rel=0.01)
    assert unsmooth(white).surface is white


@pytest.mark.parametrize("seed", range(5))
def test_gaps_in_the_votes_are_filled_and_the_largest_is_the_wall(seed):
    rng, z = np.random.default_rng(seed), SPHERE.vertices[:, 2]
    truth = np.digitize(z, [-0.8, 0.1])
    votes = np.tile(truth, (5, 1)) * (rng.random((5, len(z))) > 0.1)
    votes[:, z > 0.97] = 0
    far = (np.abs(z + 0.8) > 0.15) & (np.abs(z - 0.1) > 0.15)
    np.testing.assert_array_equal(voted_labels(SPHERE, votes)[far], truth[far])


def test_a_volume_without_this_hemispheres_cortex_is_refused(tmp_path):
    white = write_subject(tmp_path, "L") / "surf/lh.white"
    image = write_aparc_aseg(tmp_path / "aparc+aseg.mgz", "R")
    with pytest.raises(InputError, match="only 0% of the left cortex lies on the labels 1001"):
        sample_labels(image, white, hemi="L", out_dir=tmp_path)


def test_desikans_volume_and_a_dkt_one_are_told_apart(data, tmp_path):
    subject = data / "freesurfer/sub-ecog"
    image = read_label_map(real := subject / "mri/aparc+aseg.mgz")
    keys = np.array(image.labels)
    # DKT gives bankssts and the two poles to their neighbours.
    for absent, neighbour in {1001: 1030, 1032: 1028, 1033: 1015}.items():
        keys[keys == absent] = neighbour
    dkt = write_image(tmp_path / "dseg.nii", Volume(keys, image.affine))
    sample = partial(sample_labels, white=subject / "surf/lh.white", hemi="L", out_dir=tmp_path)
    with pytest.raises(InputError, match="so it holds the DKT atlas"):
        sample(dkt)
    with pytest.raises(InputError, match="holds Desikan's atlas"):
        sample(real, atlas="aparc.DKTatlas")
    found = read_labels(sample(dkt, atlas="aparc.DKTatlas").labels)
    assert len(set(found.keys.tolist()) - {0}) == 31


def test_global_values_are_freesurfers_and_voxel_counts_come_close(data, tmp_path):
    folder = data / "aomic/freesurfer-values"
    made = global_values(stats=[folder / "aseg.stats"], out_dir=tmp_path)
    own = values_of(made)
    assert (made.etiv_mm3, made.surface_holes) == (1560838.764254, 16)
    assert (own["lhSurfaceHoles"], own["Left-Thalamus"], own["CortexVol"]) == (6, 7311.5, 527104.25)
    header = values_of(global_values(stats=[folder / "lh.aparc.stats"], out_dir=tmp_path))
    assert header == {name: own[name] for name in header}
    assert {"eTIV", "CortexVol", "BrainSegVol"} <= header.keys()
    aseg = data / "aomic/fmriprep/sub-0001/anat/sub-0001_desc-aseg_dseg.nii.gz"
    counted = values_of(global_values(segmentation=aseg, out_dir=tmp_path))
    for name in ("BrainSegVol", "BrainSegVolNotVent"):
        assert counted[name] == pytest.approx(own[name], rel=0.002)
    assert "eTIV" not in counted


def test_etiv_and_holes_without_any_table(tmp_path):
    """A head that must be stretched by 1.25 in one direction; and a torus, which has one hole."""
    rows = "1.25 0 0 3\n0 1 0 -2\n0 0 1 9;\n"
    (xfm := tmp_path / "talairach.xfm").write_text(
        f"MNI Transform File\nLinear_Transform =\n{rows}"
    )
    grid = np.arange(16).reshape(4, 4)
    a, b, c, d = (
        np.roll(grid, shift, (0, 1)).ravel() for shift in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    faces = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    freesurfer.write_geometry(tmp_path / "lh.orig.nofix", SPHERE.vertices[:16], faces, "")
    freesurfer.write_geometry(tmp_path / "rh.orig.nofix", SPHERE.vertices, SPHERE.faces, "")
    made = global_values(talairach=xfm, unfixed=list(tmp_path.glob("*.nofix")), out_dir=tmp_path)
    assert (made.etiv_mm3, made.surface_holes) == (pytest.approx(1948106 / 1.25), 1)


@pytest.mark.parametrize("kept", [0.3, 0.9])
def test_a_table_that_is_cut_short_is_refused(kept, data, tmp_path):
    text = (data / "aomic/freesurfer-values/aseg.stats").read_text()
    (path := tmp_path / "aseg.stats").write_text(text[: int(kept * len(text))])
    with pytest.raises(InputError, match="cut short"):
        global_values(stats=[path], out_dir=tmp_path)


def test_values_from_different_sources_are_not_pooled(tmp_path):
    for person, source in {"1": "FreeSurfer", "2": "voxel counts"}.items():
        rows = [["eTIV", person, "FreeSurfer"], ["BrainSegVol", 9, source]]
        write_table(tmp_path / f"{person}.tsv", ["name", "value", "source"], rows)
    listed = [["sub-2", "2.tsv"], ["sub-1", "1.tsv"]]
    table = write_table(tmp_path / "all.tsv", ["participant_id", "path"], listed)
    found = read_table(gather_globals(table, names=["etiv"], out_dir=tmp_path).table, "etiv")
    assert found.columns == {"participant_id": ["sub-2", "sub-1"], "etiv": ["2", "1"]}
    with pytest.raises(InputError, match="voxel counts for sub-2; FreeSurfer for sub-1"):
        gather_globals(table, names=["BrainSegVol"], out_dir=tmp_path)


@pytest.mark.parametrize(
    ("row", "column"), [(["sub-1", "n/a"], "path"), (["", "1.tsv"], "participant_id")]
)
def test_a_listing_with_an_empty_cell_is_refused_by_its_line(row, column, tmp_path):
    write_table(tmp_path / "1.tsv", ["name", "value", "source"], [["eTIV", 1, "FreeSurfer"]])
    table = write_table(tmp_path / "all.tsv", ["participant_id", "path"], [["sub-2", "1.tsv"], row])
    with pytest.raises(InputError, match=f"line 3, column {column}: the value is missing"):
        gather_globals(table, names=["eTIV"], out_dir=tmp_path)
