"""Norms and reliability in the app, on balls that shrink with age. One patient has a dent."""

import json

import numpy as np
import pandas as pd
import pytest

from browser import launched, opened
from datasets import morphosphere, write_dataset
from morphosphere.core.volume import Volume
from morphosphere.io import read_map
from morphosphere.io.images import write_image
from morphosphere.pipelines.cli import main

NORMS = ("--formula", "age", "--norms", "group=control", "--site", "scanner")
DENTED, TOO_OLD, RESCANNED = "sub-p21", "sub-p22", 4
SCANNERS = ("<b>north</b>", "south")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("surveys")
    ages, rows = [*np.linspace(21, 59, 21), 40, 80], ["participant_id\tage\tgroup\tscanner"]
    labels = write_dataset(folder / "bids/derivatives/labels")
    points = np.moveaxis(np.indices((20, 26, 32)), 0, -1) - [9.5, 12.5, 15.5]
    for k, age in enumerate(ages):
        name, radii = f"sub-p{k:02}", rng.normal(1.1 - age / 400, 0.02, 3) * [6, 9, 12]
        rows.append(f"{name}\t{age:g}\t{'control' if k < 21 else 'patient'}\t{SCANNERS[k % 2]}")
        for session in range(1 + (k % 5 == 0 and k < 5 * RESCANNED)):
            moved = points + rng.uniform(-0.5, 0.5, 3)
            mask = np.linalg.norm(moved / radii, axis=-1) < 1
            mask &= (name != DENTED) | (np.linalg.norm(moved - [7, 0, 0], axis=-1) > 4.5)
            (anat := labels / f"{name}/ses-{session}/anat").mkdir(parents=True)
            image = Volume(mask.astype(np.int16), np.eye(4))
            write_image(anat / f"{name}_ses-{session}_dseg.nii.gz", image)
    folders = [str(write_dataset(folder / "bids", "\n".join(rows))), str(out := folder / "out")]
    morphosphere(*folders, "participant", "--structures", "ball=1", "--shape-degree", 10)
    said = morphosphere(*folders, "group", *NORMS, "--reliability", "--model-name", "n")
    return folders, out, said


def test_the_dent_is_found_and_an_age_beyond_the_norm_is_refused(study):
    _, out, said = study
    stem = out / "group/model-n/model-n"
    assert "Reference group: 21 people (group=control), at 2 sites." in said
    assert f"{TOO_OLD} ses-0 has age 80, outside the norm's 20 to 60" in said
    people = pd.read_table(f"{stem}_people.tsv").set_index("scan")
    assert people.largest_z.abs().idxmax() == f"{DENTED}_ses-0"
    assert people.reference.value_counts().to_dict() == {"yes": 21 + RESCANNED, "no": 2}
    peak = pd.read_table(f"{stem}_findings.tsv").query("participant_id == @DENTED").iloc[0]
    assert np.linalg.norm(peak[["x", "y", "z"]] - [15.5, 12.5, 15.5]) < 3
    assert read_map(stem.with_name("z") / f"{DENTED}_ses-0_z.func.gii")[peak.vertex] < -4
    wholes = pd.read_table(f"{stem}_distances.tsv").set_index("participant_id")
    assert wholes.p[DENTED] == pytest.approx(1 / 22)
    assert len(list(out.glob("group/*/print/*_desc-[is][cd]c_figure.png"))) == 2
    assert len(list(stem.with_name("harmonised").glob("*.gii"))) == 22 + RESCANNED
    assert "p0" not in "".join(
        path.read_text("latin-1") for path in out.glob("group/*/norm/*.json")
    )
    assert "sub-p" not in (out / "group_model-n.html").read_text()


def test_the_icc_is_that_of_the_published_maps(study):
    folder = study[1] / "group/model-nReliability"
    listed = pd.read_table(folder / "shapes/displacement.tsv")
    twice = listed[listed.duplicated("participant_id", keep=False)]
    maps = np.array([read_map(folder / "shapes" / path) for path in twice.path], float)
    first, second = maps[::2], maps[1::2]
    total, change = first.var(0, ddof=1) + second.var(0, ddof=1), (second - first).var(0, ddof=1)
    drift = (second - first).mean(0) ** 2 - change / RESCANNED
    icc = read_map(folder / "model-nReliability_stat-icc_statmap.func.gii")
    np.testing.assert_allclose(icc, (total - change) / (total + drift), atol=1e-4)


def test_the_pages_open_and_show_a_site_as_text(study, chromium):
    out = study[1]
    with launched(chromium) as browser:
        with opened(browser, out / f"people_model-n_{DENTED}_ses-0.html") as page:
            assert "beyond the corrected threshold" in page.inner_text(".finding")
            dot, band = (
                page.locator(f".centiles {n}").first.bounding_box() for n in ("circle", "polygon")
            )
            assert dot["y"] > band["y"] + band["height"]
        with opened(browser, out / "people_model-n.html") as page:
            assert SCANNERS[0] in page.inner_text("table")
            assert page.get_attribute("tbody a", "href") == f"people_model-n_{DENTED}_ses-0.html"


def test_they_are_verified_and_listed_like_any_model(study):
    assert main(["verify", str(study[1])]) == 0
    status = json.loads(next(study[1].glob("prov/model-n/*status.json")).read_text())
    assert status["Survey"] == "norms"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((*NORMS, "--contrast", "age"), "--contrast is for a test, and not for --norms"),
        (NORMS[2:], "--norms needs what people are compared by"),
        (NORMS[:4], "Give --site scanner"),
        ((*NORMS[:3], "group=patient"), "has 2 people"),
        ((*NORMS[:3], "all", *NORMS[4:], "--model-name", "n"), "the results of another question"),
        (
            ("--formula", "age", "--contrast", "age", "--model-name", "n"),
            "another question: norms was group=control, and is now not given.",
        ),
        (("--formula", "age", "--contrast", "age", "--site", "scanner"), "add C(scanner)"),
        (("--reliability", "--session-label", "0"), "0 of the 23 people have more than one scan"),
    ],
)
def test_a_wrong_question_is_refused_before_any_work(words, message, study, capsys):
    assert main([*study[0], "group", *words, "--dry-run"]) != 0
    assert message in capsys.readouterr().err
