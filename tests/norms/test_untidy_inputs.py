"""Tables and maps that are not what a model takes them for: other units, layouts and sources."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from datasets import SPHERE
from morphosphere.core import InputError
from morphosphere.core.volume import Volume
from morphosphere.interfaces.nodes.apply_norms import apply_norms
from morphosphere.interfaces.nodes.calibrate_norms import calibrate_norms
from morphosphere.interfaces.nodes.fit_norms import fit_norms
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.interfaces.nodes.mahalanobis_test import mahalanobis_test
from morphosphere.interfaces.nodes.reliability import reliability
from morphosphere.io import write_image, write_map, write_surface

VOLUMES = ["Lhippo", "Rhippo", "Lthal"]
TEST = {"formula": "age", "contrast": "age", "permutations": 9}
READERS = [
    (fit_norms, {"formula": "age"}),
    (mahalanobis_test, {}),
    (reliability, {}),
    (glm_regions, TEST),
]


@pytest.fixture
def run(tmp_path):
    def run(node, table, **options):
        (out := tmp_path / f"out{len(list(tmp_path.iterdir()))}").mkdir()
        table.to_csv(path := out.with_suffix(".csv"), index=False)
        return node(path, out_dir=out, **options)

    return run


@pytest.fixture
def people(rng):
    table = pd.DataFrame({"participant_id": [f"{k:02}" for k in range(1, 31)]})
    table["age"] = np.linspace(20, 70, 30).round(1)
    return table.assign(**{name: rng.normal(4000, 300, 30).round(1) for name in VOLUMES})


@pytest.fixture
def norm(people, run):
    return run(fit_norms, people, columns=VOLUMES, formula="age").model


def twice(people, **second):
    again = people.assign(session="2", **(people[VOLUMES] + 20)).assign(**second)
    return pd.concat([people.assign(session="1"), again], ignore_index=True)


@pytest.mark.parametrize(("node", "options"), READERS)
def test_some_rows_in_millilitres_are_refused(node, options, people, run):
    table = twice(people)
    table.loc[table.participant_id == "04", VOLUMES] /= 1000
    with pytest.raises(InputError, match=r"04_ses-\d are about 0.001 times"):
        run(node, table, columns=VOLUMES, **options)


def test_a_large_lesion_is_no_other_unit(people, run, rng):
    people["lesion"] = np.r_[rng.lognormal(6, 0.5, 29), 90_000]
    found = run(glm_regions, people, columns=["lesion"], variance="equal", **TEST)
    slope = stats.linregress(people.age, people.lesion).slope
    assert pd.read_table(found.regions).effect[0] == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize(
    ("node", "rows", "changes", "message"),
    [
        (apply_norms, 1, dict.fromkeys(VOLUMES, 4.1), "Lhippo, Rhippo, Lthal are about 0.001"),
        (calibrate_norms, 9, {"Lthal": 4.1}, "of Lthal are about 0.001"),
        (apply_norms, 1, {"Rhippo": -999}, "column Rhippo: -999 cannot have been measured"),
        (apply_norms, 2, {"Lthal": 99999}, "column Lthal: 99999 cannot have been measured"),
    ],
)
def test_a_few_rows_are_judged_by_the_norm(node, rows, changes, message, people, norm, run):
    with pytest.raises(InputError, match=message):
        run(node, people[:rows].assign(**changes), model=norm)


def test_one_persons_absent_region_is_no_finding_but_atrophy_is(people, norm, run):
    found = run(apply_norms, people[:1].assign(Lhippo=0, Rhippo=900), model=norm)
    assert pd.read_table(found.z).Lhippo.isna().all()
    assert pd.read_table(found.findings)["name"].tolist() == ["Rhippo"]


@pytest.mark.parametrize(("node", "options"), READERS)
def test_a_row_for_each_region_is_no_repeated_scan(node, options, people, run):
    long = people.melt(["participant_id", "age"], var_name="Region")
    with pytest.raises(InputError, match="a row for each Region"):
        run(node, long, columns=["value"], **options)


def test_two_sides_are_no_rescans_but_glm_pools_them(people, run, tmp_path):
    long = people.melt(["participant_id", "age"], VOLUMES[:2], "hemi")
    with pytest.raises(InputError, match="a row for each hemi"):
        run(reliability, long, columns=["value"])
    files = long.assign(path=long.participant_id + "_hemi-" + long.hemi.str[0] + "_morph.tsv")
    with pytest.raises(InputError, match="a row for each hemisphere"):
        run(reliability, files[["participant_id", "path"]], columns=["value"])
    found = pd.read_table(run(glm_regions, long, columns=["value"], **TEST).regions)
    slope = stats.linregress(people.age, people[VOLUMES[:2]].mean(axis=1)).slope
    assert found.effect[0] == pytest.approx(slope, rel=1e-5)


def test_a_session_whose_ids_lost_their_zeros_is_not_of_other_people(people, run):
    table = twice(people, participant_id=range(1, 31))
    with pytest.raises(InputError, match="1 and 01 differ only in leading zeros"):
        run(reliability, table, columns=VOLUMES)


def test_a_norm_of_desikans_regions_does_not_score_the_dkt_atlas(people, run):
    desikan = people.rename(columns={"participant_id": "lh.aparc.volume"})
    model = run(fit_norms, desikan, columns=VOLUMES, formula="age").model
    assert run(apply_norms, people, model=model).scored == 30
    dkt = people.rename(columns={"participant_id": "lh.aparc.DKTatlas.volume"})
    with pytest.raises(InputError, match=r"atlas is aparc, but .* is aparc\.DKTatlas"):
        run(apply_norms, dkt, model=model)


def test_the_measures_of_a_region_are_matched_by_name(people, run, rng, tmp_path):
    for who in people.participant_id:
        own = pd.DataFrame({"name": ["a"], "x_mean": rng.normal(3, 0.1), "y_mean": rng.normal()})
        own.to_csv(tmp_path / f"{who}.csv", index=False)
    own.iloc[:, ::-1].to_csv(tmp_path / "reversed.csv", index=False)
    table = people.assign(path=people.participant_id + ".csv")
    model = run(fit_norms, table, columns=["*_mean"], formula="1").model
    last = (table[-1:], table[-1:].assign(path="reversed.csv"))
    first, second = (run(apply_norms, own, model=model).z.read_text() for own in last)
    assert first == second


def test_maps_that_were_made_otherwise_are_not_scored(people, run, rng, tmp_path):
    mesh = write_surface(tmp_path / "mesh.surf.gii", SPHERE, "L")

    def listed(rows, name, scale=1):
        values = scale * rng.normal(2.5, 0.2, (rows, SPHERE.n_vertices))
        paths = [
            write_map(tmp_path / f"{k}.{name}.gii", v, order=None) for k, v in enumerate(values)
        ]
        return people[:rows].assign(path=paths)

    table = listed(30, "thickness.fwhm10.fsaverage")
    model = run(fit_norms, table, mesh=mesh, formula="1").model
    assert run(apply_norms, listed(1, "unnamed"), model=model, mesh=mesh).scored == 1
    for name, scale, message in (
        ("thickness.fwhm0.fsaverage", 1, "smoothing is 10 mm, but .* is 0 mm"),
        ("volume.fwhm10.fsaverage", 1, "measure is thickness, but .* is volume"),
        ("thickness.fwhm10.fsaverage_sym", 1, "template is fsaverage, but .* is fsaverage_sym"),
        ("unnamed", 1000, r"are about 1e\+03 times those of the norm"),
    ):
        with pytest.raises(InputError, match=message):
            run(apply_norms, listed(1, name, scale), model=model, mesh=mesh)
    table.loc[7, "path"] = listed(1, "unnamed", 1000).path[0]
    with pytest.raises(InputError, match="of 08 are about 1000 times"):
        run(glm, table, mesh=mesh, **TEST)


def test_an_image_of_another_template_is_not_scored(people, run, rng, tmp_path):
    def listed(rows, space):
        images = (Volume(rng.normal(size=(3, 3, 3)), np.eye(4)) for _ in range(rows))
        paths = [write_image(tmp_path / f"{k}_space-{space}.nii", v) for k, v in enumerate(images)]
        return people[:rows].assign(path=paths)

    model = run(fit_norms, listed(30, "MNI152NLin2009cAsym"), formula="1").model
    with pytest.raises(InputError, match="space is MNI152NLin2009cAsym"):
        run(apply_norms, listed(1, "MNI152NLin2009cSym"), model=model)
