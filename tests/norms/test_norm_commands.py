"""The commands for norms and reliability, on tables as people save them, on maps and on images."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import expm

from datasets import SPHERE
from morphosphere.core.icosphere import icosphere
from morphosphere.core.volume import Volume
from morphosphere.io import read_map, write_map, write_surface
from morphosphere.io.images import read_image, write_image
from morphosphere.pipelines.cli import main

NORM = ("--columns", "lh_*", "--formula", "age + sex", "--site", "site")
REGIONS = [f"lh_region{k}" for k in range(6)]


@pytest.fixture
def run(capsys, tmp_path):
    """Run a command into a new folder. Returns that, or the message of one that is to fail."""

    def run(command, table, *words, fails=False):
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        if isinstance(table, pd.DataFrame):
            table.to_csv(table := out.with_suffix(".csv"), index=False)
        assert bool(main(list(map(str, [command, table, *words, "--out-dir", out])))) == fails
        said = capsys.readouterr()
        return said.err if fails else out

    return run


def read(path):
    return pd.read_table(path, dtype={"sub_id": str})


@pytest.fixture
def people(rng):
    table = pd.DataFrame({"sub_id": [f"{7 * k:05}" for k in range(90)]})
    table = table.assign(age=rng.uniform(20, 70, 90).round(3), sex=["M", "F"] * 45)
    table["site"] = np.repeat(["Oslo", "Lima", "Pune"], 30)
    trend = 3 - table.age / 100 + np.repeat([0, 0.3, -0.2], 30)
    return table.assign(**{name: (trend + rng.normal(0, 0.1, 90)).round(5) for name in REGIONS})


def test_a_column_is_not_scored_at_ages_at_which_nobody_had_it(people, run):
    people["age"] = np.tile(np.linspace(20.5, 69.5, 30), 3)
    reference = people.assign(lh_region0=people.lh_region0.where(people.age < 53))
    model = run("fit-norms", reference, *NORM)
    # The oldest who has it is 52.6, and a span of 49 years is rounded to steps of 2.
    about = json.loads((model / "model.json").read_text())
    assert about["NarrowerRanges"] == {"lh_region0": {"age": [20, 54]}}
    oldest = read(model / "curves.tsv").groupby("name").age.max()
    assert oldest.tolist() == [54, 70, 70, 70, 70, 70]
    out = run("apply-norms", people, "--model", model)
    for name in ("z", "centiles", "harmonised"):
        found = read(out / f"{name}.tsv")
        assert found.lh_region0.isna().equals(people.age > 54)
        assert found[REGIONS[1:]].notna().all(axis=None)
    assert read(out / "z.tsv").lh_region0.std() == pytest.approx(1, abs=0.2)

    new = people[:30].assign(site="Kyiv")
    wild = new.assign(lh_region0=new.lh_region0.where(new.age < 54, 9.0))
    norms = (run("calibrate-norms", table, "--model", model) for table in (new, wild))
    first, second = (read(run("apply-norms", new, "--model", own) / "z.tsv") for own in norms)
    pd.testing.assert_frame_equal(first, second)


def test_a_table_gives_the_same_scores_however_it_is_saved(people, run, tmp_path):
    model = run("fit-norms", people, *NORM)
    people.loc[4, "lh_region2"] -= 1
    out = run("apply-norms", people, "--model", model)
    z = read(out / "z.tsv")
    assert list(z) == ["sub_id", *REGIONS]
    assert z.sub_id.equals(people.sub_id)
    centiles = read(out / "centiles.tsv")[REGIONS]
    np.testing.assert_allclose(centiles, 100 * stats.norm.cdf(z[REGIONS]), atol=1e-5)
    finding = read(out / "findings.tsv").sort_values("z_score").iloc[0]
    assert (finding.sub_id, finding["name"]) == ("00028", "lh_region2")
    assert finding.value - finding["median"] == pytest.approx(-1, abs=0.3)
    by_site = read(out / "harmonised.tsv")[REGIONS].mean(axis=1) + people.age / 100
    assert np.ptp(by_site.groupby(people.site).mean()) < 0.04

    other = people.iloc[::-1, ::-1].replace({"M": "male", "F": "Female", "Oslo": "OSLO"})
    other.to_csv(saved := tmp_path / "saved.csv", sep=";", decimal=",", encoding="utf-8-sig")
    again = read(run("apply-norms", saved, "--model", model) / "z.tsv")
    pd.testing.assert_frame_equal(again[::-1].reset_index(drop=True), z)

    alone = run("apply-norms", people.iloc[[4], 1:-1], "--model", model)
    np.testing.assert_allclose(read(alone / "z.tsv").iloc[0], [1, *z.iloc[4, 1:-1]])

    people.set_index("s" + people.sub_id.rename(None)).iloc[:, 1:].to_csv(saved)
    unnamed = read(run("apply-norms", saved, "--model", model) / "z.tsv")
    assert unnamed.row_name.equals("s" + people.sub_id)

    other.rename(columns={"sub_id": "participant_id"}).to_csv(saved, index=False)
    apart = people[["sub_id", *REGIONS]].rename(columns={"sub_id": "lh.aparc.thickness"})
    joined = run("apply-norms", apart, "--model", model, "--covariates", saved)
    pd.testing.assert_frame_equal(read(joined / "z.tsv")[REGIONS], z[REGIONS])


def test_row_order_a_site_in_the_formula_and_patients_change_no_norm(people, run):
    people["group"] = "control"
    patients = people.assign(sub_id="p" + people.sub_id, group="patient", lh_region0=1.0)
    mixed = pd.concat([patients, people[::-1]])
    more = ("--formula", "age + sex + C(site)", "--reference-group", "group=Control")
    first, second = run("fit-norms", people, *NORM), run("fit-norms", mixed, *NORM, *more)
    assert (first / "curves.tsv").read_text() == (second / "curves.tsv").read_text()
    curves = read(first / "curves.tsv").query("25 < age < 65")
    np.testing.assert_allclose(curves.centile_50, 3.033 - curves.age / 100, atol=0.07)


def test_what_the_norm_does_not_cover_gets_no_score(people, run):
    model, new = run("fit-norms", people, *NORM), people[:5].copy()
    new.loc[0, "age"], new.loc[1, "site"], new.loc[2, "sex"] = 75, "Kyiv", None
    out = run("apply-norms", new, "--model", model)
    for name in ("z", "centiles", "harmonised"):
        assert read(out / f"{name}.tsv").lh_region0.isna().tolist() == [1, 1, 1, 0, 0]
    reasons = read(out / "people.tsv").left_out
    assert reasons[0] == "has age 75, outside the norm's 20 to 70"
    assert "Kyiv, which the norm does not know" in reasons[1]
    assert "outside the norm's" in run("apply-norms", new[:1], "--model", model, fails=True)
    recoded = people.replace({"F": "W"})
    assert "has no level 'W'" in run("apply-norms", recoded, "--model", model, fails=True)
    bare = people.drop(columns=REGIONS)
    assert "none of the norm's columns" in run("apply-norms", bare, "--model", model, fails=True)
    (model / "model.npz").write_bytes((model / "model.npz").read_bytes()[:-9])
    assert "is damaged" in run("apply-norms", new, "--model", model, fails=True)


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        (19, NORM, "has 19 people"),
        (90, NORM[:4], "Give --site site, or --ignore-columns site"),
        (90, NORM[2:], "name their columns by --columns"),
        (90, (*NORM, "--columns", "rh_*"), "no column matches 'rh_*'"),
        (90, (*NORM, "--formula", "age * site"), "Take its interactions out"),
        (90, (*NORM, "--age", "sex"), "must be a number of the formula"),
        (90, (*NORM, "--reference-group", "sex=X"), "sex has no level 'X'"),
        (22, (*NORM, "--formula", "poly(age, 14)"), "fits one person alone"),
    ],
)
def test_what_cannot_be_fitted_is_refused(rows, words, message, people, run):
    assert message in run("fit-norms", people[:rows], *words, fails=True)


def test_ids_that_begin_again_at_each_site_are_not_taken_for_one_person(people, run):
    people["sub_id"] = [f"p{k % 30}" for k in range(90)]
    assert "put the site into their IDs" in run("fit-norms", people, *NORM, fails=True)


def test_scores_are_not_written_into_the_norms_folder(people, run, capsys):
    model = run("fit-norms", people, *NORM)
    words = ["apply-norms", model.with_suffix(".csv"), "--model", model, "--out-dir", model]
    assert main(list(map(str, words))) == 2
    assert "nobody's scores" in capsys.readouterr().err
    assert not (model / "z.tsv").exists()


def test_a_new_site_is_added_without_the_old_data(people, run):
    model, pune = run("fit-norms", people[:60], *NORM), people[60:].query("22 < age < 68")
    pune = pune.assign(group=["control"] * 15 + ["patient"] * (len(pune) - 15))
    pune.loc[pune.group == "patient", "lh_region0"] -= 0.6
    both = run("calibrate-norms", pune, "--model", model, "--reference-group", "group=control")
    z = read(run("apply-norms", pune[15:], "--model", both) / "z.tsv")
    assert z.lh_region0.mean() < -3
    assert abs(z[REGIONS[1:]].to_numpy().mean()) < 0.5
    before, after = (run("apply-norms", people[:9], "--model", m) for m in (model, both))
    assert (before / "z.tsv").read_text() == (after / "z.tsv").read_text()
    assert "3 or more controls" in run("calibrate-norms", pune[:2], "--model", model, fails=True)


def test_a_norm_of_the_first_format_scores_as_it_did_also_with_a_new_site(run):
    model, by_its_release = (
        Path(__file__).with_name("first_format"),
        [
            [1.7836899, -0.46907718, -0.78605807],
            [-0.83840005, 1.3363531, 0.0057267145],
            [-0.60894441, 0.52939205, 1.817953],
            [1.8322944, -1.3490852, 0.28174493],
        ],
    )
    table = pd.DataFrame({"sub_id": list("wxyz"), "age": [12, 30, 55, 75], "site": "a"})
    table = table.assign(lh_a=[2, 0.5, 0, 1], lh_b=[1.5, 1, 0.4, -1], lh_c=[1.2, 0.6, 0.9, 0])
    for own in (model, run("calibrate-norms", table.assign(site="c"), "--model", model)):
        z = read(run("apply-norms", table, "--model", own) / "z.tsv").filter(like="lh_")
        np.testing.assert_allclose(z, by_its_release, atol=1e-5)


def test_a_norm_without_sites_is_not_calibrated_on_several_at_once(people, run):
    model = run("fit-norms", people[:30], *NORM[:4])
    assert "column site has 3 values" in run(
        "calibrate-norms", people, "--model", model, fails=True
    )
    new = run("calibrate-norms", people, "--model", model, "--reference-group", "site=Lima")
    z = read(run("apply-norms", people[30:60], "--model", new) / "z.tsv")[REGIONS]
    assert abs(z.mean(axis=None)) < 0.2


def test_a_column_that_one_sex_lacks_scores_nobody_of_it(people, run):
    model = run("fit-norms", people.assign(lh_region0=people.lh_region0[people.sex == "M"]), *NORM)
    z = read(run("apply-norms", people, "--model", model) / "z.tsv")
    assert z.lh_region0.isna().all()
    assert z[REGIONS[1:]].notna().all(axis=None)


def test_a_persons_own_scans_and_relatives_never_judge_them(people, run):
    people = people.assign(session="1", family_id=np.arange(90) // 2)
    people.loc[[0, 1], REGIONS] += 1
    visits = pd.concat([people, people.assign(session="2")], ignore_index=True)
    plain = ("--distribution", "normal", "--curve", "formula", "--spread", "constant")
    out = run("cross-validate-norms", visits, *NORM, *plain)
    assert json.loads((out / "model.json").read_text())["People"] == 90
    z = read(out / "z.tsv")[REGIONS].to_numpy()
    np.testing.assert_array_equal(z[:90], z[90:])
    # Ten SDs are a z of 7 or so with these degrees of freedom; beside a twin they would be 4.
    assert z[:2].mean() > 6


@pytest.fixture
def maps(people, tmp_path, rng):
    """Thickness with a medial wall. The last person is thin around vertex 0."""
    folder, table = tmp_path / "maps", people.drop(columns=REGIONS)
    folder.mkdir()
    table = table.rename(columns={"sub_id": "participant_id"}).iloc[::2].reset_index(drop=True)
    table["participant_id"] = "sub-secret" + table.participant_id
    table["path"] = [str(folder / f"{who}.func.gii") for who in table.participant_id]
    for row, path in enumerate(table.path):
        values = rng.normal(3 - table.age[row] / 100, 0.1, SPHERE.n_vertices)
        values -= 1.2 * (row == 44) * (SPHERE.vertices @ SPHERE.vertices[0] > 0.95)
        wall = SPHERE.vertices @ SPHERE.vertices[0] < -0.8
        write_map(folder / path, np.where(wall, 0, values), "L")
    table.loc[44, "age"] = 45
    return table, write_surface(folder / "mesh.surf.gii", SPHERE, "L")


def test_a_norm_of_maps_names_nobody_and_finds_a_thin_patch(maps, run, tmp_path):
    (table, mesh), asked = maps, ("--formula", "bs(age, df=4) + eTIV", "--site", "site")
    table["eTIV"] = np.linspace(1234567, 1765432, 45)[np.arange(45) * 7 % 45]
    table.loc[3, "age"], table.loc[5, "site"] = None, "Lone"
    model = run("fit-norms", table[:44], "--mesh", mesh, *asked)
    texts = "".join(p.read_text() for p in model.iterdir() if p.suffix != ".npz")
    arrays = dict(np.load(model / "model.npz"))
    texts += str(arrays.pop("settings"))
    for private in ("secret", "Lone", *map(str, table.age.dropna()[:-1]), "1234567", "1765432"):
        assert f"{private}" not in texts.replace(str(tmp_path), "")
    assert not any({42, 44} & set(array.shape) for array in arrays.values())

    out = run("apply-norms", table[44:], "--model", model, "--mesh", mesh)
    z = read_map(out / read(out / "z.tsv").path[0])
    height = SPHERE.vertices @ SPHERE.vertices[0]
    assert (np.isnan(z) == (height < -0.8)).all()
    finding = read(out / "findings.tsv").iloc[0]
    assert (finding.hemi, finding.vertices) == ("L", (height > 0.95).sum())
    assert finding.z_score == pytest.approx(np.nanmin(z))
    assert "Give --mesh" in run("apply-norms", table, "--model", model, fails=True)
    for values, surface, side, message in (
        (z, SPHERE, "R", "the norm is of hemisphere L"),
        (z[:162], icosphere(2), "L", "joined otherwise"),
    ):
        other = table[44:].assign(path=write_map(tmp_path / "other.func.gii", values, side))
        mesh = write_surface(tmp_path / "other.surf.gii", surface, side)
        assert message in run("apply-norms", other, "--model", model, "--mesh", mesh, fails=True)


def test_a_tensor_is_found_by_its_distance_in_any_order_of_storage(run, tmp_path, rng):
    """The third component follows the first, but for one voxel of the last person."""
    fields = rng.normal(size=(41, 6, 5, 4, 3))
    fields[..., 2] = fields[..., 0] + fields[..., 2] / 20
    fields[-1, 1, 2, 3] = [1, 0, -1]
    paths = [write_image(tmp_path / f"{k}.nii", Volume(f, np.eye(4))) for k, f in enumerate(fields)]
    model = run("fit-norms", pd.DataFrame({"path": paths[:40]}), "--formula", "1")
    mirrored = np.diag([-1.0, 1, 1, 1]) + 5 * np.eye(4, k=3)
    for values, affine, voxel in ((fields[-1], np.eye(4), 1), (fields[-1, ::-1], mirrored, 4)):
        write_image(paths[-1], Volume(values, affine))
        out = run("apply-norms", pd.DataFrame({"path": paths[-1:]}), "--model", model)
        (finding,) = read(out / "findings.tsv").itertuples()
        assert (finding.x, finding.y, finding.z) == (1, 2, 3)
        z = read_image(out / read(out / "z.tsv").path[0]).values
        assert z[voxel, 2, 3] == pytest.approx(finding.z_score)
    write_image(paths[-1], Volume(fields[-1], 2 * np.eye(4) - np.diag([0, 0, 0, 1])))
    table = pd.DataFrame({"path": paths[-1:]})
    assert "not on the norm's grid" in run("apply-norms", table, "--model", model, fails=True)


def test_whole_tensors_are_tested_on_their_manifold(run, tmp_path, rng):
    logs = rng.normal(0, 0.1, (31, 3, 3))
    logs[-1, 0, 1] = 1
    np.save(tmp_path / "tensors.npy", [expm(own + own.T) for own in logs])
    table = pd.DataFrame({"participant_id": range(31), "path": "tensors.npy", "index": range(31)})
    table["group"] = ["control"] * 30 + [None]
    words = ("--manifold", "spd", "--reference-group", "group=control")
    found = read(run("mahalanobis-test", table, *words) / "distances.tsv")
    assert (found.dimensions == 6).all()
    assert found.p[30] < 1e-3
    assert stats.kstest(found.p[:30], "uniform").pvalue > 0.05


def test_reliability_pairs_scans_by_id_and_session(people, run, rng):
    first = people[["sub_id", *REGIONS]].assign(visit="ses-2")
    second = first.assign(visit="ses-10", **(first[REGIONS] + rng.normal(0.05, 0.1, (90, 6))))
    table = pd.concat([first, second[:80]]).sample(frac=1, random_state=0)
    found = read(run("reliability", table, *NORM[:2], "--form", "consistency") / "reliability.tsv")
    a, b = first[REGIONS][:80], second[REGIONS][:80]
    assert found["name"].tolist() == REGIONS
    # With two visits, ICC(3,1) and Bland and Altman's coefficient have these simple forms.
    np.testing.assert_allclose(found.icc, 1 - (b - a).var() / (a.var() + b.var()), atol=1e-7)
    np.testing.assert_allclose(found.sdc, 1.959964 * (b - a).std(), atol=1e-7)
    np.testing.assert_allclose(found["shift"], (b - a).mean(), atol=1e-7)
    named = table.replace({"ses-2": "pre", "ses-10": "post"})
    out = run("reliability", named, *NORM[:2], "--form", "consistency")
    unnumbered = read(out / "reliability.tsv")
    np.testing.assert_allclose(unnumbered.icc, found.icc)
    assert unnumbered["shift"].isna().all()
    unordered = (table.drop(columns="visit")[::step] for step in (1, -1))
    one, other = (read(run("reliability", t, *NORM[:2]) / "reliability.tsv") for t in unordered)
    np.testing.assert_allclose(one.icc, other.icc)
    assert "0 of the 90 people" in run("reliability", first, *NORM[:2], fails=True)


def test_real_thickness_is_calibrated(data, run):
    table = data / "fcon1000/thickness.csv"
    model = run("fit-norms", table, *NORM, "--columns", "lh_G_*_thickness")
    assert read(model / "calibration.tsv").share_outside[:3].between(0.04, 0.065).all()
