import json
import shutil

import numpy as np
import pytest
from scipy import stats

from datasets import bids_errors, morphosphere, write_dataset
from hemispheres import PARTS, write_cohort, write_hemisphere
from morphosphere.core.errors import InputError
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.train_unet import train_unet
from morphosphere.io import read_labels, read_surface, read_table, write_surface
from morphosphere.pipelines.analyses.cortex.parcellation import require_one_model
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.stats.people import Visit

pytestmark = pytest.mark.long

AGES = (40, 23, 71, 55)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A model of left hemispheres, and a dataset of white surfaces and nothing else."""
    folder = tmp_path_factory.mktemp("parcellated")
    table = write_cohort(folder, "L")
    execute(train_unet, table=table, target="labels", epochs=1, out_dir=folder / "model")
    ages = "".join(f"sub-0{number}\t{age}\n" for number, age in enumerate(AGES, 1))
    bids = write_dataset(folder / "bids", f"participant_id\tage\n{ages}")
    for number in range(1, 1 + len(AGES)):
        white = read_surface(folder / write_hemisphere(folder, number + 2, "L")[2])
        (anat := bids / f"derivatives/surfaces/sub-0{number}/anat").mkdir(parents=True)
        write_surface(anat / f"sub-0{number}_hemi-L_white.surf.gii", white, "L")
    (folder / "study.toml").write_text('parcellation-model = "model"\ndensity = "10k"\ndegree = 8')
    morphosphere(folder / "bids", folder / "out", "participant", "--config", folder / "study.toml")
    return folder


def test_the_model_labels_each_scan_and_its_regions_are_tabulated(study):
    stem = study / "out/sub-01/anat/sub-01_hemi-L_seg-unet"
    found, truth = read_labels(f"{stem}_dseg.label.gii"), read_labels(study / "3L/parts.label.gii")
    assert (found.keys == truth.keys).mean() > 0.9
    assert (read_labels(f"{stem}_dseg.annot").keys == found.keys).all()
    assert read_table(f"{stem}_morph.tsv", "name")["index"] == ["11", "12", "13"]
    sources = json.loads(stem.with_name(f"{stem.name}_confidence.json").read_text())["Sources"]
    assert any(name.endswith("model.npz") for name in sources)
    page = (study / "out/sub-01.html").read_text()
    assert "Regions by the model" in page
    assert "L &lt;b&gt;front" in page
    assert not bids_errors(study / "out")


def test_the_group_level_tests_the_models_regions(study):
    question = ("--formula", "age", "--contrast", "age", "--measure", "area", "--regions", "unet")
    morphosphere(study / "bids", study / "out", "group", *question)
    tables = sorted(study.glob("out/sub-*/anat/*_seg-unet_morph.tsv"))
    areas = [list(map(float, read_table(path, "name")["area_mm2"])) for path in tables]
    fits = [stats.linregress(AGES, region) for region in np.transpose(areas)]
    found = read_table(next(study.glob("out/group/*/*_regions.tsv")), "name")
    by_name = dict(zip(found["name"], map(float, found["t"]), strict=True))
    expected = {f"L {part}": fit.slope / fit.stderr for part, fit in zip(PARTS, fits, strict=True)}
    assert by_name == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_a_model_that_cannot_be_used_stops_the_run_before_any_work(study, tmp_path):
    def plan(bids, model):
        words = (bids, tmp_path / "out", "participant", "--parcellation-model", model)
        make_plans(parse_options(list(map(str, words))))

    with pytest.raises(InputError, match=r"model\.json does not exist"):
        plan(study / "bids", tmp_path)
    bids = shutil.copytree(study / "bids", tmp_path / "bids")
    (left,) = bids.rglob("sub-01*.gii")
    write_surface(left.with_name("sub-01_hemi-R_white.surf.gii"), read_surface(left), "R")
    with pytest.raises(InputError, match="hemisphere L only"):
        plan(bids, study / "model")


def test_regions_from_different_models_are_not_compared():
    def status(model):
        return {"Results": {"L_parcellate": {"model_checksum": model}}}

    with pytest.raises(InputError, match="a1 for sub-1, sub-2; b2 for sub-3"):
        require_one_model(
            {Visit(k): status(m) for k, m in zip("123", ("a1", "a1", "b2"), strict=True)}
        )
