"""A study with sessions.tsv, a phenotype file and an atlas, at the group level."""

import json

import numpy as np
import pytest
from pandas import read_csv
from scipy import stats

from datasets import PIAL, morphosphere, write_dataset, write_subject
from morphosphere.io import read_map
from morphosphere.pipelines.cli import main

# Each person's yearly thinning, and the years to their second visit. Odd ones are patients.
RATES = np.array([0.01, 0.11, 0.02, 0.10, 0.00, 0.13])
YEARS = np.array([1, 2, 2, 1, 3, 1])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    rows = "".join(f"sub-{k}\t{['control', 'patient'][k % 2]}\t99\n" for k in range(6))
    bids = write_dataset(folder / "bids", f"participant_id\tgroup\tage\n{rows}")
    (bids / "phenotype").mkdir()
    scores = "".join(f"{k}\t{20 + k * k}\t0\n" for k in range(5))
    (bids / "phenotype/memory.tsv").write_text(f"participant_id\trecall\tage\n{scores}")
    for k, (rate, years) in enumerate(zip(RATES, YEARS, strict=True)):
        lines = ["session_id\tacq_time\tage"]
        for session, since in {"pre": 0, "post": years}.items():
            thickness = 2.5 + 0.1 * (k % 3) - rate * since
            scan = bids / f"derivatives/freesurfer/sub-{k}_ses-{session}"
            write_subject(scan, "L", thickness, PIAL)
            lines.append(f"ses-{session}\t{2020 + since}-03-01T09:00:00\t{60 + k + since}")
        (bids / f"sub-{k}").mkdir()
        (bids / f"sub-{k}/sub-{k}_sessions.tsv").write_text("\n".join(lines))
    morphosphere(bids, folder / "out", "participant", "--density", "10k", "--degree", 4)
    return bids, folder / "out"


def run(study, capsys, formula, contrast, *options, status=0):
    words = [*study, "group", "--formula", formula, "--contrast", contrast, "--permutations", 199]
    assert main(list(map(str, [*words, *options]))) == status
    return "".join(capsys.readouterr())


def test_a_yearly_rate_from_dates_with_clusters_named_by_the_atlas(study, capsys):
    options = (
        "--change",
        "rate",
        "--time",
        "acq_time",
        "--correction",
        "tfce",
        "--model-name",
        "rate",
    )
    assert "(mm per year)" in run(study, capsys, "1", "1", *options)
    folder = study[1] / "group/model-rate"
    effect = read_map(next(folder.glob("*_stat-effect_*.gii")))
    np.testing.assert_allclose(effect[effect != 0], -RATES.mean(), rtol=2e-3)
    regions = read_csv(folder / "model-rate_regions.tsv", sep="\t")
    own = read_csv(next(study[1].glob("sub-0/ses-pre/anat/*_morph.tsv")), sep="\t")
    assert set(own.name) <= set(regions.name)
    report = "".join(page.read_text() for page in study[1].glob("*_model-rate.html"))
    for text in ("Trajectories", "least-squares slope, over acq_time", "Smith and Nichols 2009. T"):
        assert text in report


def test_regions_with_visits_as_repeated_measures(study, capsys):
    options = ("--reference", "session=pre", "--regions", "aparc")
    printed = run(study, capsys, "group * session", "decline = group:session", *options)
    assert "12 scans are repeated measures of 6 people" in printed
    (table,) = study[1].glob("group/model-thicknessDecline*/*_regions.tsv")
    change = -RATES * YEARS
    welch = stats.ttest_ind(change[1::2], change[::2], equal_var=False).statistic
    np.testing.assert_allclose(read_csv(table, sep="\t").t.dropna(), welch, rtol=1e-3)


def test_each_variable_comes_from_the_most_particular_table(study, capsys):
    printed = run(study, capsys, "age + recall", "age, recall", "--model-name", "both")
    assert "age (from sessions.tsv): a slope over" in printed
    assert "Left out: sub-5_ses-post has no value for recall" in printed
    summary = json.loads((study[1] / "group/model-both/model-both_summary.json").read_text())
    assert summary["VariableSources"] == {"age": ["sessions.tsv"], "recall": ["memory.tsv"]}
    assert (summary["Statistic"], summary["Scans"]) == ("F", 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--change", "difference"], "do not say which visit came first"),
        (["--change", "rate"], "a rate needs --time"),
        (["--change", "relative-rate", "--time", "age", "--measure", "sulc"], "can be negative"),
        (["--blocks", "site"], "there is no column 'site'"),
        (["--regions", "yeo"], "no scan has the atlas yeo; they have aparc"),
        (["--predict", "group"], "is for the subcortex analysis"),
    ],
)
def test_what_cannot_be_answered_is_refused(options, message, study, capsys):
    assert message in run(study, capsys, "group", "group", *options, "--dry-run", status=2)
