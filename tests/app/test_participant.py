import gzip
import hashlib
import json
import os
import shutil
import signal
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from bidsschematools.schema import load_schema
from nibabel.freesurfer import io as freesurfer
from prov.graph import prov_to_graph
from prov.model import ProvDocument

import morphosphere as package
from datasets import (
    SPHERE,
    activities,
    bids_errors,
    copy_study,
    morphosphere,
    write_dataset,
    write_subject,
)
from morphosphere.io import (
    fsaverage_surface,
    read_map,
    read_surface,
    read_table,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.pipelines.bids.names import ENTITY_ORDER
from morphosphere.pipelines.run.stowed_steps import unstow_steps
from morphosphere.pipelines.run.workers import Ended, run_tasks

FAST = ("participant", "--density", "10k")
SMOOTHED = "sub-01/anat/sub-01_hemi-L_space-fsaverage_den-10k_desc-smoothed_thickness.shape.gii"


def recomputed(bids, out, *words, **environment):
    """The steps that a rerun runs."""
    before = activities(out)
    morphosphere(bids, out, *FAST, *words, **environment)
    return {
        step
        for step, done in activities(out).items()
        if done["StartedAtTime"] != before.get(step, {}).get("StartedAtTime")
    }


def contents(out):
    return {
        path.relative_to(out): path.read_bytes()
        for path in out.glob("sub-*/*/*")
        if path.suffix != ".json"
    }


def test_a_constant_thickness_stays_constant_and_area_is_conserved(one_subject):
    out = one_subject / "out"
    smoothed = read_map(out / SMOOTHED)
    assert 0.03 < np.isnan(smoothed).mean() < 0.12
    np.testing.assert_allclose(smoothed[np.isfinite(smoothed)], 2.5, rtol=1e-6)
    table = read_table(out / "sub-01/anat/sub-01_hemi-L_seg-aparc_morph.tsv", "name")
    assert (table["name"], table["thickness_mean"]) == (["back", "<b>front</b>"], ["2.5", "2.5"])
    white = read_surface(one_subject / "bids/derivatives/freesurfer/sub-01/surf/lh.white")
    area = read_map(out / "sub-01/anat/sub-01_hemi-L_space-fsaverage_den-10k_area.shape.gii")
    assert area.sum() == pytest.approx(white.face_areas.sum(), rel=1e-5)


def test_outputs_are_valid_bids(one_subject):
    assert bids_errors(one_subject / "out") == []
    schema = load_schema()
    standard = [schema.objects.entities[name].name for name in schema.rules.entities]
    assert [key for key in standard if key in ENTITY_ORDER] == [
        key for key in ENTITY_ORDER if key in standard
    ]


def test_every_derivative_traces_back_to_its_sources(one_subject, tmp_path):
    out = one_subject / "out"
    morphosphere("export-prov", out, tmp_path / "w3c.json")
    graph = prov_to_graph(ProvDocument.deserialize(str(tmp_path / "w3c.json")))
    nodes = {str(node.identifier): node for node in graph}
    folders = {"": out, "raw": one_subject / "bids"}

    def digest_matches(uri):
        _, dataset, name = uri.split(":")
        stored = json.loads(nodes[uri].get_attribute("ms:Digest").copy().pop())["SHA-256"]
        return hashlib.sha256((folders[dataset] / name).read_bytes()).hexdigest() == stored

    for name in contents(out):
        upstream = {str(node.identifier) for node in nx.descendants(graph, nodes[f"bids::{name}"])}
        sources = {uri for uri in upstream if uri.startswith("bids:raw:")}
        # The global values alone come from both hemispheres.
        sides = {
            f"{h.lower()}h" for h in "LR" if f"hemi-{h}" in name.name or "globals" in name.name
        }
        assert {uri.rpartition("/")[2][:2] for uri in sources} == sides != set()
        assert all(map(digest_matches, sources))
        assert digest_matches(f"bids::{name}")
        if name.suffix != ".png":
            sidecar = json.loads(
                (out / name.with_name(name.name.split(".")[0] + ".json")).read_text()
            )
            assert set(sidecar["Sources"]) == sources
    fit = activities(out)["L_spharm_white"]
    assert (fit["Parameters"]["bandwidth"], fit["Results"]["converged"]) == (1e-4, True)


def test_the_environment_is_stored_nowhere(one_subject, secret, tmp_path):
    for archive in one_subject.rglob("finished-steps.zip"):
        shutil.unpack_archive(archive, tmp_path)
    found = [*(one_subject / "out").rglob("*"), *tmp_path.rglob("*")]
    stored = [path for path in found if path.is_file()]
    assert any(path.suffix == ".pklz" for path in stored)
    for path in stored:
        content = (
            gzip.decompress(path.read_bytes()) if path.suffix == ".pklz" else path.read_bytes()
        )
        assert secret.encode() not in content, path


def test_a_rerun_recomputes_exactly_what_changed(one_subject, tmp_path):
    bids, out = copy_study(one_subject, tmp_path / "moved")
    surf = bids / "derivatives/freesurfer/sub-01/surf"
    os.utime(surf / "lh.white")
    assert recomputed(bids, out) == set()

    changed = recomputed(bids, out, "--fwhm", "10.0000000001")
    assert changed == {step for step in activities(out) if "_smooth_" in step}

    stamp = (surf / "rh.thickness").stat()
    freesurfer.write_morph_data(surf / "rh.thickness", 1.1 * read_map(surf / "rh.thickness"))
    os.utime(surf / "rh.thickness", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    steps = (
        "mask",
        "thickness",
        "grid_thickness",
        "smooth_thickness",
        "regions_aparc",
        "picture_thickness",
    )
    expected = {"global_values", *(f"R_{step}" for step in steps)}
    assert recomputed(bids, out, "--fwhm", "10.0000000001") == expected


def test_changed_code_reruns_only_the_nodes_that_use_it(one_subject, tmp_path):
    bids, out = copy_study(one_subject, tmp_path / "study")
    code = shutil.copytree(Path(package.__file__).parent, tmp_path / "code/morphosphere")
    with (code / "surface/regions.py").open("a") as file:
        file.write("EDITED = True\n")
    assert recomputed(bids, out, PYTHONPATH=str(code.parent)) == {
        "L_regions_aparc",
        "R_regions_aparc",
    }


def test_deleted_and_damaged_files_are_restored(one_subject, tmp_path):
    bids, out = copy_study(one_subject, tmp_path / "study")
    expected = contents(out)
    (out / SMOOTHED).unlink()
    (out / "sub-01.html").unlink()
    (out / "sub-01/anat/sub-01_hemi-R_white.surf.gii").write_text("damaged")
    unstow_steps(steps := out / ".work/sub-01/cortex")
    (steps / "L_area/area.shape.gii").write_text("damaged")
    assert recomputed(bids, out) == {"L_area"}
    assert [path.name for path in steps.iterdir()] == ["finished-steps.zip"]
    assert contents(out) == expected
    assert (out / "sub-01.html").exists()

    shutil.rmtree(out / ".work")
    assert recomputed(bids, out) == set()
    (out / SMOOTHED).unlink()
    morphosphere(bids, out, *FAST, "--omp-nthreads", 1)
    assert contents(out) == expected


def test_outputs_of_old_settings_go_but_a_users_files_stay(one_subject, tmp_path):
    bids, out = copy_study(one_subject, tmp_path / "study")
    mine = out / "sub-01/anat/notes.txt"
    mine.write_text("mine")
    (bids / "derivatives/freesurfer/sub-01/surf/rh.white").unlink()
    assert "The right hemisphere is missing" in morphosphere(bids, out, *FAST)
    assert not list(out.glob("sub-01/*/*hemi-R*"))
    assert mine.exists()


def test_failures_are_named_and_do_not_stop_the_others(tmp_path):
    bids, out = write_dataset(tmp_path / "bids"), tmp_path / "out"
    subjects = bids / "derivatives/freesurfer"
    for name in ("sub-01_ses-1", "sub-01_ses-2", "sub-02", "sub-03"):
        write_subject(subjects / name, "L", without=["lh.thickness"])
    freesurfer.write_geometry(
        subjects / "sub-01_ses-1/surf/lh.white", SPHERE.vertices, SPHERE.faces[1:]
    )
    pial = subjects / "sub-02/surf/lh.pial"
    pial.write_bytes(pial.read_bytes()[:5000])
    printed = morphosphere(bids, out, *FAST, status=1)
    assert printed.index("lh.pial: is truncated") < printed.index("[1/4]")
    assert "2 processed, 0 up to date, 2 failed" in printed
    summary = printed[printed.index("FAILED sub-01_ses-1: ") :].splitlines()
    assert ("1 hole" in summary[0], summary[1].startswith("FAILED sub-02")) == (True, True)
    assert "1 hole" in (out / "sub-01.html").read_text()
    assert "thickness is derived from white and pial" in printed
    thickness = read_map(out / "sub-01/ses-2/anat/sub-01_ses-2_hemi-L_thickness.shape.gii")
    assert 1.5 < np.nanmedian(thickness) < 3
    assert not list(out.rglob(".partial*"))


def test_a_killed_worker_ends_only_its_own_task():
    tasks = {
        "killed": lambda send: os.kill(os.getpid(), signal.SIGKILL),
        "fine": lambda send: send(1),
    }
    messages = list(run_tasks(tasks, 1))
    assert "SIGKILL" in messages[0][1].cause
    assert messages[1:] == [("fine", 1), ("fine", Ended(None))]


def test_gifti_derivatives_give_what_their_freesurfer_folder_gives(one_subject, tmp_path):
    bids, anat = write_dataset(tmp_path / "bids"), tmp_path / "fmriprep/sub-01/anat"
    anat.mkdir(parents=True)
    surf = one_subject / "bids/derivatives/freesurfer/sub-01/surf"
    for name in ("white", "pial"):
        write_surface(
            anat / f"sub-01_hemi-L_{name}.surf.gii", read_surface(surf / f"lh.{name}"), "L"
        )
    write_sphere(anat / "sub-01_hemi-L_desc-reg_sphere.surf.gii", SPHERE, "L")
    write_map(anat / "sub-01_hemi-L_sulc.shape.gii", read_map(surf / "lh.sulc"), "L")
    morphosphere(
        bids, tmp_path / "out", *FAST, "--derivatives", tmp_path / "fmriprep", "--degree", "auto"
    )
    name = "sub-01/anat/sub-01_hemi-L_space-fsaverage_den-10k_midthickness.surf.gii"
    assert (tmp_path / "out" / name).read_bytes() == (one_subject / "out" / name).read_bytes()
    assert activities(tmp_path / "out")["L_spharm_white"]["Results"]["degree_set_by"] != "parameter"


def test_a_white_surface_alone_is_mapped_and_registered(tmp_path):
    """fsaverage's own surface, turned and renumbered, must come back onto fsaverage."""
    bids, white = write_dataset(tmp_path / "bids"), fsaverage_surface("white", "R")
    surf, order = (
        bids / "derivatives/fastsurfer/sub-01/surf",
        np.random.default_rng(0).permutation(10242),
    )
    surf.mkdir(parents=True)
    turned = white.vertices[:, [1, 2, 0]]
    freesurfer.write_geometry(surf / "rh.white", turned[order], np.argsort(order)[white.faces])
    assert "no pial surface" in morphosphere(bids, tmp_path / "out", *FAST)
    back = read_surface(next((tmp_path / "out").glob("sub-01/anat/*den-10k_white.surf.gii")))
    assert np.median(np.linalg.norm(back.vertices - turned, axis=1)) < 2.5


def test_another_dataset_is_never_written_into(tmp_path):
    bids, other = write_dataset(tmp_path / "bids"), write_dataset(tmp_path / "other")
    assert "must differ" in morphosphere(bids, bids, "participant", status=2)
    subjects = write_subject(tmp_path / "freesurfer/sub-01", "L").parent
    assert "holds another dataset" in morphosphere(bids, subjects, "participant", status=2)
    assert "holds another dataset" in morphosphere(bids, other, "participant", status=2)
