"""The studies whose reports are opened. Each process makes them once."""

import json
import shutil

import pytest

from browser import launched
from datasets import (
    bean,
    morphosphere,
    write_dataset,
    write_label_image,
    write_subject,
)
from morphosphere.pipelines.reports.study import write_study_report
from morphosphere.pipelines.store.derivatives import Unit
from reported_study import DOSES, LEFT, MARKUP, MODEL, RIGHT, SHAPES


@pytest.fixture(scope="module")
def browser(chromium):
    with launched(chromium) as running:
        yield running


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """With the dose, the left cortex thins and the left hippocampus grows. The right ones don't."""
    folder = tmp_path_factory.mktemp("reports") / "étude #1"
    rows = [f"sub-{k}\t{dose}\t{MARKUP if k % 2 else '!'}" for k, dose in enumerate(DOSES)]
    table = "\n".join(
        ["participant_id\tdose\t<i>site</i>", *rows, "sub-5\t8\t!", f"{MARKUP}\t1\t!"]
    )
    bids, out = write_dataset(folder / "bids", table), folder / "out"
    (bids / "dataset_description.json").write_text(json.dumps({"Name": MARKUP}))
    for k, dose in enumerate(DOSES):
        subject = bids / f"derivatives/freesurfer/sub-{k}"
        write_subject(subject, "L", LEFT[k])
        write_subject(subject, "R", RIGHT[k])
        bodies = {17: bean(0.9 + 0.02 * dose), 53: bean(RIGHT[k] / 4, side=-1)}
        write_label_image(subject / "mri/aseg.mgz", bodies)
    morphosphere(bids, out, "participant", "--density", "10k", "--degree", 8)
    morphosphere(bids, out, *MODEL, "--model-name", "dose")
    return bids, out


@pytest.fixture(scope="session")
def mixed(study, tmp_path_factory):
    """The study with failed scans, an outlier, an excluded one, and a model with no finding.

    sub-5 has joined it with three sessions, of which the last has no hippocampus.
    """
    folder, unused = tmp_path_factory.mktemp("mixed") / "study", shutil.ignore_patterns(".work")
    shutil.copytree(study[1].parent, folder, ignore=unused)
    bids, out = folder / "bids", folder / "out"
    (listed := out.with_name("exclude.txt")).write_text("sub-4  # moved")
    site = "`<i>site</i>`"
    words = ("--analyses", "cortex", "--model-name", "none", "--exclude", listed)
    morphosphere(bids, out, *MODEL, *words, "--formula", site, "--contrast", site)
    for session, size in enumerate((1.06, 0.7, 0), 1):
        bodies = {17: bean(size), 53: bean(1.0, side=-1)} if size else {2: bean(1.0)}
        write_label_image(bids / f"derivatives/freesurfer/sub-5_ses-{session}/mri/aseg.mgz", bodies)
    morphosphere(bids, out, "participant", *SHAPES, "--participant-label", 5, status=1)
    Unit(out, "sub-1_desc-subcortex").update_status(Status="failed", Error=MARKUP)
    results = Unit(out, "sub-3").status()["Results"]
    results["L_white"]["area_mm2"] = 100.0
    Unit(out, "sub-3").update_status(Results=results)
    write_study_report(out)
    return out
