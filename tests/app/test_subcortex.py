import shutil

import nibabel as nib
import numpy as np
import pytest
from prov.model import ProvDocument, ProvGeneration
from scipy import stats

from datasets import (
    bean,
    bids_errors,
    morphosphere,
    workbench_information,
    write_dataset,
    write_label_image,
    write_subject,
)
from morphosphere.io import read_labels, read_map, read_surface, read_table
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.options.parsing import parse_options

MODEL = ("group", "--formula", "group", "--contrast", "group", "--permutations", 1000)
LOOKUP = "index\tname\n7\tLeft Hippocampus\n9\tRight Hippocampus\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Fourteen people; patients have a bump on top of the left hippocampus, at (-15, 0, 5)."""
    folder, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    people = {f"sub-{k:02}": k % 2 for k in range(14)}
    rows = "".join(f"{who}\t{['control', 'patient'][ill]}\n" for who, ill in people.items())
    labels = write_dataset(folder / "bids", f"participant_id\tgroup\n{rows}") / "derivatives/manual"
    for who, ill in people.items():
        bodies = {7: bean(rng.normal(1, 0.03), 2.6 * ill), 9: bean(rng.normal(1, 0.03), side=-1)}
        write_label_image(labels / f"{who}/anat/{who}_dseg.nii.gz", bodies)
    (labels / "dseg.tsv").write_text(LOOKUP)
    assert "Analysis: subcortex" in morphosphere(folder / "bids", folder / "out", "participant")
    morphosphere(folder / "bids", folder / "out", *MODEL, "--model-name", "bump")
    return folder / "bids", folder / "out"


def results(out, name):
    folder = out / f"group/model-{name}"
    t, p, effect = (
        read_map(next(folder.glob(f"*_stat-{kind}_*.gii"))) for kind in ("t", "p", "effect")
    )
    mean = read_surface(next(folder.glob("*_desc-mean_boundary.surf.gii")), topology="any")
    return t, p, mean.vertices[effect.argmax()], p[effect.argmax()]


def test_a_bump_is_found_where_it_is_and_points_outward(study):
    _, p, peak, p_at_peak = results(study[1], "bump")
    assert p_at_peak < 0.01
    assert np.linalg.norm(peak - [-15, 0, 5]) < 2
    labels = read_labels(study[1] / "group/model-bump/model-bump_dseg.label.gii")
    assert {labels.regions[key].name for key in labels.keys[p <= 0.05]} == {"leftHippocampus"}
    report = (study[1] / "group_model-bump.html").read_text()
    assert "non-rigid deformation of each sphere" in report
    assert "1 of 2 structures" in report
    assert "strongest in the left hippocampus" in report


def test_asymmetry_compares_the_left_with_the_mirrored_right(study):
    morphosphere(*study, *MODEL, "--measure", "asymmetry", "--model-name", "sides")
    t, _, peak, p_at_peak = results(study[1], "sides")
    assert (len(t), p_at_peak < 0.01) == (2562, True)
    assert np.linalg.norm(peak - [-15, 0, 5]) < 2
    members = read_table(study[1] / "group/model-sides/shapes/members.tsv", "scan")
    assert max(map(float, members["rotation_degrees"])) < 10


def test_volume_of_one_structure_is_the_plain_t_test(study):
    options = ("--measure", "volume", "--structures", "left hippocampus", "--model-name", "size")
    assert "1 region" in morphosphere(*study, *MODEL, *options)
    tables = sorted(study[1].glob("sub-*/anat/*_desc-subcortex_morph.tsv"))
    volumes = np.array([float(read_table(path, "name")["volume_mm3"][0]) for path in tables])
    expected = stats.ttest_ind(volumes[1::2], volumes[::2]).statistic
    folder = study[1] / "group/model-size"
    table = read_table(folder / "model-size_structures.tsv", "name")
    assert table["name"] == ["leftHippocampus"]
    assert float(table["t"][0]) == pytest.approx(expected, abs=0.02)
    assert not list(folder.glob("*statmap*"))
    assert (
        "vertices" not in (study[1] / "group_model-size.html").read_text().split('<h2 id="files')[0]
    )
    clusters = (*MODEL, "--measure", "volume", "--correction", "tfce", "--dry-run")
    assert "use --correction max or fdr" in morphosphere(*study, *clusters, status=2)


@pytest.mark.parametrize("measure", ["radial-thickness", "log-jacobian"])
def test_the_measures_without_pose_find_the_bump_and_name_its_space(measure, study):
    name = measure.replace("-", "")
    morphosphere(*study, *MODEL, "--measure", measure, "--structures", 7, "--model-name", name)
    _, _, peak, p_at_peak = results(study[1], name)
    assert p_at_peak < 0.05
    assert np.linalg.norm(peak - [-15, 0, 5]) < 4
    peaks = read_table(study[1] / f"group/model-{name}/model-{name}_peaks.tsv", "cluster")
    assert set(peaks["space"]) == {"GroupMean"}


def test_every_listed_file_has_provenance_and_is_restored(study, tmp_path):
    bids, out = study
    shapes = out / "group/model-bump/shapes"
    morphosphere("export-prov", out, tmp_path / "w3c.json")
    made = {
        str(r.args[0])
        for r in ProvDocument.deserialize(str(tmp_path / "w3c.json")).get_records(ProvGeneration)
    }
    assert {f"bids::{path.relative_to(out)}" for path in shapes.iterdir()} <= made
    lost = shapes / read_table(shapes / "surfaces.tsv", "vtk")["vtk"][3]
    content = lost.read_bytes()
    lost.unlink()
    (out / ".work/model-bump/group/align" / lost.name).unlink()
    morphosphere(bids, out, *MODEL, "--model-name", "bump")
    assert lost.read_bytes() == content


def test_outputs_are_valid_bids_and_open_in_workbench(study, wb_command):
    assert bids_errors(study[1]) == []
    for path in [*study[1].glob("sub-00/anat/*.gii"), *study[1].glob("group/model-bump/*.gii")]:
        workbench_information(wb_command, path)


def test_a_scan_that_lacks_a_structure_is_noted_and_left_out(study, tmp_path):
    folder = shutil.copytree(study[0].parent, tmp_path / "copy")
    bids, out = folder / "bids", folder / "out"
    write_label_image(bids / "derivatives/manual/sub-03/anat/sub-03_dseg.nii.gz", {7: bean()})
    assert "1 processed, 13 up to date" in morphosphere(bids, out, "participant")
    assert "has no rightHippocampus" in (out / "sub-03.html").read_text()
    assert "Left out: sub-03 has no rightHippocampus" in morphosphere(
        bids, out, *MODEL, "--dry-run"
    )
    asked = ("participant", "--participant-label", "03", "--structures", "hippocampus")
    assert "It has: 7 (Left Hippocampus)" in morphosphere(bids, out, *asked, status=1)


def structures_in(bids, *words):
    plans = make_plans(parse_options([str(bids), str(bids / "out"), "participant", *words]))
    (scan,) = next(plan for plan in plans if plan.analysis == "subcortex").scans
    assert scan.problems == []
    return scan.label_maps[0].name, {name: s.numbers for name, s in scan.structures.items()}


def test_smripreps_tissue_classes_are_never_taken_for_structures(tmp_path):
    root = write_dataset(tmp_path) / "derivatives/smriprep"
    for name in ("dseg", "desc-aseg_dseg", "desc-aparcaseg_dseg", "space-MNI152Lin_desc-aseg_dseg"):
        write_label_image(root / f"sub-01/anat/sub-01_{name}.nii.gz", {1: bean()})
    (root / "dseg.tsv").write_text("index\tname\n1\tGM\n2\tWM\n3\tCSF\n")
    name, structures = structures_in(tmp_path)
    assert (name, structures["leftHippocampus"], len(structures)) == (
        "sub-01_desc-aseg_dseg.nii.gz",
        [17],
        12,
    )
    root = root.rename(root.with_name("manual"))
    (root / "desc-aseg_dseg.tsv").write_text("index\tname\n7\tHippocampus_L\n9\tR hippocampus\n")
    assert structures_in(tmp_path)[1] == {"leftHippocampus": [7], "rightHippocampus": [9]}


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (["Left-Thalamus-Proper", "53"], {"leftThalamus": [10], "rightHippocampus": [53]}),
        (["accumbens area"], {"leftAccumbensArea": [26], "rightAccumbensArea": [58]}),
        (["striatum=11+Left-Putamen"], {"striatum": [11, 12]}),
    ],
)
def test_structures_are_chosen_by_name_number_or_union(asked, expected, tmp_path):
    write_label_image(
        write_dataset(tmp_path) / "derivatives/fastsurfer/sub-01/mri/aseg.mgz", {17: bean()}
    )
    assert structures_in(tmp_path, "--structures", *asked)[1] == expected


def test_both_analyses_run_where_both_have_inputs(tmp_path):
    bids = write_dataset(tmp_path / "bids", "participant_id\tage\na\t20\nb\t30\nc\t50\n")
    for name, scale in {"a": 1.05, "b": 1.0, "c": 0.9}.items():
        subject = write_subject(bids / f"derivatives/freesurfer/sub-{name}", "L", 2.5 * scale)
        write_label_image(subject / "mri/aseg.mgz", {17: bean(scale)})
    assert "6 processed" in morphosphere(bids, tmp_path / "out", "participant", "--density", "10k")
    assert {"Cortex of sub-a", "Subcortex of sub-a"} <= set(
        (tmp_path / "out/sub-a.html").read_text().replace("</h2>", "<h2>").split("<h2>")
    )
    printed = morphosphere(
        bids,
        tmp_path / "out",
        "group",
        "--formula",
        "age",
        "--contrast",
        "age",
        "--permutations",
        10,
    )
    assert ("cortex: thickness" in printed, "subcortex: displacement" in printed) == (True, True)
    assert len(list(tmp_path.glob("out/group_*.html"))) == 2


def test_numbers_for_a_tracing_never_fall_on_an_aseg(tmp_path):
    bids = write_dataset(tmp_path / "bids")
    write_label_image(bids / "derivatives/freesurfer/sub-01/mri/aseg.mgz", {2: bean()})
    (lookup := tmp_path / "lookup.tsv").write_text(LOOKUP)
    dry = (bids, tmp_path / "out", "participant", "--dry-run")
    assert "does not apply" in morphosphere(*dry, "--label-lookup", lookup, status=1)
    write_label_image(bids / "derivatives/manual/sub-01/anat/sub-01_dseg.nii.gz", {2: bean()})
    assert "no lookup table names" in morphosphere(*dry)
    assert "Choose one with --derivatives" in morphosphere(*dry, "--structures", "x=1+2", status=1)
    only_manual = (*dry, "--derivatives", bids / "derivatives/manual", "--structures")
    assert "a name of its own" in morphosphere(*only_manual, "x=1", "x=2", status=1)
    write_label_image(
        bids / "derivatives/manual/sub-01/ses-2/anat/sub-01_ses-1_dseg.nii.gz", {2: bean()}
    )
    assert "files named for sub-01_ses-1" in morphosphere(*only_manual, "2", status=1)


def test_one_tracing_per_hemisphere_gives_sides_and_a_swap_is_noticed(tmp_path):
    bids, out = write_dataset(tmp_path / "bids"), tmp_path / "out"
    for hemi, side in {"L": -1, "R": 1}.items():
        name = f"derivatives/manual/sub-01/anat/sub-01_hemi-{hemi}_dseg.nii.gz"
        write_label_image(bids / name, {1: bean(side=side)})
    printed = morphosphere(bids, out, "participant", "--structures", "hippocampus=1+2")
    assert "leftHippocampus (1+2), rightHippocampus (1+2)" in printed
    assert "leftHippocampus lies to the right of its partner" in printed
    assert "rightHippocampus lacks its label 2" in printed
    write_subject(bids / "derivatives/freesurfer/sub-01", "L")
    assert "withdrawn" not in morphosphere(bids, out, "participant", "--density", "10k")


def test_structures_of_different_labels_are_not_pooled(study, tmp_path):
    folder = shutil.copytree(study[0].parent, tmp_path / "copy")
    bids, out, dry = folder / "bids", folder / "out", (*MODEL, "--dry-run")
    assert "1 structure(s)" in morphosphere(bids, out, *dry, "--structures", 9)
    assert "no scan has the structure" in morphosphere(
        bids, out, *dry, "--structures", "leftHippocampus=9", status=2
    )
    mean = ("group", "--formula", "1", "--contrast", "Intercept")
    assert "--measure asymmetry" in morphosphere(bids, out, *mean, status=2)
    other = ("--participant-label", "05", "--structures", "leftHippocampus=9")
    assert "files of earlier settings were removed" in morphosphere(
        bids, out, "participant", *other
    )
    printed = morphosphere(bids, out, *dry, "--structures", "leftHippocampus", status=2)
    assert "Labels: 9 for sub-05; 7 for sub-00" in printed


def test_a_header_that_disagrees_about_left_is_refused(tmp_path):
    image = nib.load(write_label_image(tmp_path / "a.nii", {1: bean()}))
    image.set_qform(image.affine * [-1, 1, 1, 1], 1, update_affine=False)
    image.to_filename(tmp_path / "b.nii")
    words = ("label-mesh", tmp_path / "b.nii", "--labels", 1, "--out-dir", tmp_path)
    assert "mirror images" in morphosphere(*words, status=2)


def test_vectors_modes_and_prediction_all_see_the_bump(study):
    options = ("--measure", "displacement-vector", "--structures", 7, "--predict", "group")
    printed = morphosphere(*study, *MODEL, *options, "--model-name", "whole")
    assert "Prediction: balanced accuracy 1.00" in printed
    for text in (printed, (study[1] / "index.html").read_text()):
        assert "whole shape: there is an effect in the left hippocampus." in text
    folder = study[1] / "group/model-whole"
    peak = read_table(folder / "model-whole_peaks.tsv", "cluster")
    assert np.linalg.norm([float(peak[axis][0]) for axis in "xyz"] - np.array([-15, 0, 5])) < 4
    effect = read_map(folder / "model-whole_stat-effect_statmap.func.gii")
    assert effect[np.linalg.norm(effect, axis=1).argmax()].argmax() == 2
    assert (
        float(read_table(folder / "model-whole_desc-global_structures.tsv", "name")["p_fwe"][0])
        < 0.01
    )
    report = (study[1] / "group_model-whole.html").read_text()
    for text in (
        "Modes of the left hippocampus",
        "Hotelling 1931. The",
        "Ojala and Garriga 2010. P",
    ):
        assert text in report


def test_prediction_is_refused_where_relatives_could_fall_in_other_folds(study):
    options = ("--predict", "group", "--blocks", "participant_id", "--whole-blocks", "--dry-run")
    assert "learn from their relatives" in morphosphere(*study, *MODEL, *options, status=2)
