"""Tables of all scans, global values in a formula, atlases and fsLR, through the app."""

import shutil

import numpy as np
import pandas as pd
import pytest

from datasets import (
    bean,
    workbench_information,
    write_aparc_aseg,
    write_dataset,
    write_label_image,
    write_subject,
)
from morphosphere.core.labels import Labels, Region
from morphosphere.io import (
    fsaverage_sphere,
    fsaverage_surface,
    read_label_map,
    read_map,
    read_surface,
    vertex_order,
    write_image,
    write_labels,
    write_sphere,
    write_surface,
)
from morphosphere.pipelines.analyses.cortex.atlases import atlas_name
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.group.plan import check_model
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.tables.spool import Spool
from morphosphere.stats.people import Visit
from templateflow_folder import lay_out

THICKNESS = {"sub-1": 2.0, "sub-2": 2.2, "sub-3": 2.7, "sub-4": 2.9}
ETIV = {"sub-1": 1.3e6, "sub-2": 1.5e6, "sub-3": 1.4e6, "sub-4": 1.7e6}
SCANS = ("participant", "--density", "10k", "--degree", 4, "--nprocs", 1, "--level", "minimal")
MODEL = ("group", "--formula", "eTIV", "--contrast", "eTIV", "--permutations", 10)


def read(path):
    return pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t", index_col=0)


@pytest.fixture(scope="module")
def processed(data, tmp_path_factory):
    """Left hemispheres. The last has no annotation, but an aparc+aseg."""
    folder = tmp_path_factory.mktemp("tables")
    bids = write_dataset(folder / "bids", "participant_id\n" + "\n".join(THICKNESS))
    stats = (data / "aomic/freesurfer-values/aseg.stats").read_text()
    for name, thickness in THICKNESS.items():
        without = ["*.pial", "*.annot"] if name == "sub-4" else ["*.pial"]
        subject = write_subject(bids / "derivatives/freesurfer" / name, "L", thickness, without)
        (subject / "stats").mkdir()
        (subject / "stats/aseg.stats").write_text(stats.replace("1560838.764254", str(ETIV[name])))
    write_aparc_aseg(subject / "mri/aparc+aseg.mgz", "L")
    atlases = ("--atlas", "aparc", data / "fslr/Schaefer2018_7Networks_100.32k.R.label.gii")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEMPLATEFLOW_HOME", str(lay_out(folder / "templateflow", data)))
        words = (bids, folder / "out", *SCANS, *atlases, "--output-spaces", "fsLR")
        assert main(list(map(str, words))) == 0
        yield bids, folder / "out"


def test_the_tables_have_freesurfers_names_and_each_scans_own_values(processed, run):
    bids, out = processed
    assert "differ in atlas-aparc (own annotation for 3; aparc+aseg volume for 1)" in run(
        "tables", out
    )
    table = read(out / "tables/atlas-aparc_thickness.tsv")
    assert (table.index.name, list(table.index)) == ("participant_id", list(THICKNESS))
    np.testing.assert_allclose(table["lh_back_thickness"], [2.0, 2.2, 2.7, np.nan], rtol=1e-6)
    np.testing.assert_allclose(
        table["lh_MeanThickness_thickness"], list(THICKNESS.values()), rtol=1e-6
    )
    assert table["lh_insula_thickness"].notna().tolist() == [False, False, False, True]
    assert list(table["eTIV"]) == list(ETIV.values())
    area = read(out / "tables/atlas-aparc_area.tsv")
    white = read_surface(bids / "derivatives/freesurfer/sub-1/surf/lh.white")
    inside = read_map(bids / "derivatives/freesurfer/sub-1/surf/lh.thickness") > 0
    expected = white.vertex_areas[inside & (white.vertices[:, 1] > 0)].sum()
    assert area.loc["sub-1", "lh_<b>front</b>_area"] == pytest.approx(expected)
    assert area.loc["sub-1", "lh_WhiteSurfArea_area"] == pytest.approx(
        white.vertex_areas[inside].sum()
    )
    schaefer = read(out / "tables/atlas-Schaefer20187Networks100_thickness_mean.tsv")
    assert schaefer.loc["sub-2", "lh_7Networks_LH_Vis_1_thickness_mean"] == pytest.approx(2.2)

    long = read(out / "tables/regions_long.tsv").query("atlas == 'aparc' and region == 'back'")
    assert list(long["area"]) == list(area["lh_back_area"].dropna())
    assert list(read(out / "tables/global.tsv")["SurfaceHoles"]) == [16] * 4
    assert list(read(out / "qc/cortex.tsv")["surface_holes"]) == [16] * 4
    enigma = read(out / "tables/enigma/CorticalMeasuresENIGMA_ThickAvg.csv")
    assert (enigma.index.name, enigma.shape) == ("SubjID", (4, 73))
    assert enigma.loc["sub-4", "L_insula_thickavg"] == table.loc["sub-4", "lh_insula_thickness"]
    volumes = (out / "tables/enigma/LandRvolumes.csv").read_text().splitlines()
    assert volumes[0].startswith("SubjID,LLatVent,RLatVent,Lthal,Rthal,Lcaud,")
    assert volumes[1].startswith("sub-1,4245.9,4568.6,7311.5,6806.7,3510.6,")


def test_an_edited_table_is_kept_and_a_lost_one_comes_back(processed, run):
    tables = processed[1] / "tables"
    run("tables", processed[1])
    (tables / "global.tsv").write_text("mine")
    (tables / "regions_long.tsv").unlink()
    assert "global.tsv was edited" in run("tables", processed[1])
    assert (tables / "global.tsv").read_text() == "mine"
    assert (tables / "regions_long.tsv").exists()
    (processed[1] / "prov/tables/all.json").unlink()
    run("tables", processed[1])
    assert (tables / "global.tsv").read_text() == "mine"
    (tables / "global.tsv").unlink()


def test_a_global_value_must_be_made_alike(processed, run, tmp_path):
    bids, out = processed[0], shutil.copytree(processed[1], tmp_path / "out")
    status = out / "prov/sub-1/sub-1_status.json"
    status.write_text(status.read_text().replace('"thickness file"', '"other"'))
    words = (bids, out, "group", "--measure", "area", "--dry-run")
    said = run(*words, "--formula", "lhMeanThickness", "--contrast", "lhMeanThickness", status=2)
    assert "Thickness from (for lhMeanThickness): other for sub-1; thickness file for" in said
    assert "for 4 people" in run(*words, *MODEL[1:])


def test_a_model_on_fslr_takes_etiv_from_the_scans(processed, run, wb_command):
    bids, out = processed
    printed = run(bids, out, *MODEL, "--output-spaces", "fsLR", "--model-name", "m")
    assert "32k vertices of fsLR" in printed
    assert "Tables: " in printed
    start = out / "group/model-m/model-m"
    effect = start.with_name("model-m_hemi-L_space-fsLR_den-32k_stat-effect_statmap.func.gii")
    slope = np.polyfit(list(ETIV.values()), list(THICKNESS.values()), 1)[0]
    values = read_map(effect)
    assert (len(values), vertex_order(shutil.copy(effect, out.parent / "x.func.gii"))) == (
        32492,
        "fsLR",
    )
    assert np.median(values) == pytest.approx(slope, rel=1e-3)
    twin = start.with_name("model-m_space-fsLR_den-32k_stat-effect_statmap.dscalar.nii")
    workbench_information(wb_command, twin)
    np.testing.assert_array_equal(np.nan_to_num(read_map(twin, hemi="L")), values)
    assert "all are as recorded" in run("verify", out)


def test_a_global_value_that_cannot_be_had_is_refused_and_the_users_column_goes_first(
    processed, run
):
    bids, out = processed
    words = (bids, out, "group", "--dry-run", "--contrast")
    printed = run(*words, "MeanThickness", "--formula", "MeanThickness", status=2)
    assert "no scan has that global value" in printed
    assert "The scans add eTIV" in run(*words, "icv", "--formula", "icv", status=2)
    assert "sampled from aparc+aseg" in run(bids, out, *MODEL, "--regions", "aparc", status=2)
    (bids / "phenotype").mkdir()
    rows = "".join(f"{name}\t{k}\n" for k, name in enumerate(THICKNESS))
    (bids / "phenotype/head.tsv").write_text(f"participant_id\tetiv\n{rows}")
    printed = run(bids, out, *MODEL, "--dry-run")
    shutil.rmtree(bids / "phenotype")
    assert "eTIV (from head.tsv)" in printed


def test_an_atlas_that_cannot_be_had_is_a_problem_in_a_dry_run(templateflow, run, rng, tmp_path):
    write_subject(write_dataset(tmp_path / "bids") / "derivatives/freesurfer/sub-01")
    words = (tmp_path / "bids", tmp_path / "out", "participant", "--dry-run", "--atlas")
    assert "fsaverage's Desikan is carried over" in run(*words, "Desikan")
    regions = {key: Region(f"r{key}", (1, 1, 1, 1)) for key in range(9)}
    for name, size in {"odd": 700, "shuffled": 163842}.items():
        write_labels(tmp_path / f"lh.{name}.label.gii", Labels(rng.integers(9, size=size), regions))
    halves = (fsaverage_sphere().vertices[:, 0] > 0) + 1
    write_labels(tmp_path / "lh.halves.label.gii", Labels(halves, regions))
    for asked, problem in {
        "Yeo7": "Run `morphosphere fetch-templates Yeo7`",
        "Schaefer": "Schaefer100 to Schaefer1000",
        tmp_path / "lh.none.annot": "does not exist",
        tmp_path / "lh.odd.label.gii": "has 700 vertices",
        tmp_path / "lh.shuffled.label.gii": "scattered on fsaverage",
        tmp_path / "lh.halves.label.gii": "no partner of the right side",
    }.items():
        assert problem in run(*words, asked, status=1)
    halves = (tmp_path / "lh.halves.label.gii").rename(tmp_path / "lh.Desikan.label.gii")
    assert "would hide the atlas Desikan" in run(*words, "Desikan", halves, status=2)
    shutil.rmtree(templateflow)
    assert "fetch-templates fsLR" in run(*words[:-1], "--output-spaces", "fsLR", status=2)


@pytest.mark.parametrize("sign", ["scripts/recon-surf.log", "mri/aparc.DKTatlas+aseg.mapped.mgz"])
def test_fastsurfers_dkt_volume_does_not_pass_for_aparc(sign, templateflow, run, tmp_path):
    bids = write_dataset(tmp_path / "bids")
    subject = write_subject(bids / "derivatives/freesurfer/sub-01", "L", without=["*.annot"])
    write_aparc_aseg(subject / "mri/aparc+aseg.mgz", "L")
    words = (bids, tmp_path / "out", "participant", "--analyses", "cortex", "--dry-run")
    assert "aparc is sampled" in run(*words, "--atlas", "aparc")
    assert "aparcDKTatlas is sampled" in run(*words, "--atlas", "aparc.DKTatlas")
    (subject / sign).parent.mkdir(exist_ok=True)
    (subject / sign).touch()
    assert "fsaverage's aparc is carried over" in run(*words, "--atlas", "aparc")


def test_fmripreps_copy_of_a_dkt_volume_gives_that_atlas_unasked(run, tmp_path):
    bids = write_dataset(tmp_path / "bids")
    (anat := write_dataset(bids / "derivatives/fmriprep") / "sub-01/anat").mkdir(parents=True)
    write_surface(anat / "sub-01_hemi-L_white.surf.gii", fsaverage_surface("white", "L"), "L")
    write_sphere(anat / "sub-01_hemi-L_desc-reg_sphere.surf.gii", fsaverage_sphere(), "L")
    image = read_label_map(write_aparc_aseg(tmp_path / "aparc+aseg.mgz", "L"))
    # Slices with DKT's numbers, which lack 1001, 1004, 1032 and 1033.
    keys = np.array([1002, 1003, *range(1005, 1032)], np.int32)[np.indices(image.grid)[1] // 2]
    write_image(anat / "sub-01_desc-aparcaseg_dseg.nii.gz", image.with_values(keys))
    words = (bids, tmp_path / "out", *SCANS[:-2], "--analyses", "cortex")
    run(*words)
    (table,) = (tmp_path / "out/sub-01/anat").glob("*_morph.tsv")
    assert table.name == "sub-01_hemi-L_seg-aparcDKTatlas_morph.tsv"
    assert "lingual" in table.read_text()
    assert "holds the DKT atlas" in run(*words, "--atlas", "aparc", status=1)


@pytest.mark.parametrize(
    ("asked", "name"),
    [
        ("aparc.a2009s", "aparcA2009s"),
        ("/a/rh.HCP-MMP1.annot", "HCPMMP1"),
        ("/a/Glasser_2016.32k.L.label.gii", "Glasser2016"),
        ("/a/tpl-fsLR_hemi-R_den-32k_atlas-Gordon_dseg.label.gii", "Gordon"),
        ("mine=/a/x=1/lh.y.annot", "mine"),
    ],
)
def test_an_atlas_is_named_without_its_side_and_template(asked, name):
    assert atlas_name(asked) == name


@pytest.mark.parametrize("seed", range(5))
def test_rows_with_any_columns_keep_their_cells(seed, tmp_path):
    rng, spool, rows = np.random.default_rng(seed), Spool(tmp_path / "scratch"), []
    for k in range(400):
        names = tuple(map(str, rng.permutation(list("abcdef"))[: rng.integers(1, 7)]))
        rows.append({name: f'{name}\t"{k}\n' * 20 for name in names})
        spool.add([str(k)], names, list(rows[-1].values()))
    spool.write(tmp_path / "all.tsv", ["id"])
    assert [row.dropna().to_dict() for _, row in read(tmp_path / "all.tsv").iterrows()] == rows


def test_a_study_of_shapes_alone_has_each_sessions_global_values(data, run, tmp_path):
    bids = write_dataset(tmp_path / "bids", "participant_id\n" + "\n".join(ETIV))
    stats = (data / "aomic/freesurfer-values/aseg.stats").read_text()
    sizes = {("sub-1", "ses-a"): 1.0, ("sub-1", "ses-b"): 1.1, ("sub-2", "ses-a"): 1.2}
    sizes |= {("sub-3", "ses-a"): 0.9, ("sub-4", "ses-a"): 1.05}
    words = (bids, tmp_path / "out", *MODEL, "--analyses", "subcortex", "--measure", "volume")
    check_model(parse_options(list(map(str, words))), {"subcortex": [Visit(k) for k in "1234"]})
    for scan, size in sizes.items():
        subject = bids / "derivatives/freesurfer" / "_".join(scan)
        write_label_image(subject / "mri/aseg.mgz", {17: bean(size)})
        if scan[0] != "sub-4":
            (subject / "stats").mkdir()
            (subject / "stats/aseg.stats").write_text(stats.replace("1560838.764254", str(size)))
    scans = ("--analyses", "subcortex", "--structures", 17, "--shape-degree", 4, "--nprocs", 1)
    run(*words[:2], "participant", *scans)
    assert "Left out: sub-4 has no value for eTIV" in run(*words, "--session-label", "a")
    found = read(tmp_path / "out/tables/global.tsv").set_index("session_id", append=True)
    assert found["eTIV"].to_dict() == {s: size for s, size in sizes.items() if s[0] != "sub-4"}
    volumes = read(tmp_path / "out/tables/shapes_volume.tsv").iloc[:, 1].to_numpy()
    # The beans are made of voxels of 1 mm.
    np.testing.assert_allclose(volumes / volumes[0], np.array(list(sizes.values())) ** 3, rtol=0.05)
