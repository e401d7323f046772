"""What follows a test: its correction over several models, and its figures."""

from pathlib import Path

import numpy as np

from cases.statistics import cohort
from harness.case import Case, Peer
from morphosphere import io
from morphosphere.interfaces.nodes import node_named
from peers import figures as peers

_DENSITIES = {10_242: "10k", 40_962: "41k", 163_842: "164k"}


def family(folder, models):
    """Tests of one cohort that differ in their contrast."""
    given, found = cohort(folder, 20), []
    for number, contrast in enumerate(["group", *"abc"][:models]):
        (own := folder / str(number)).mkdir()
        found.append(node_named("glm")(out_dir=own, **given | {"contrast": contrast}))
    others = [test.resamples for test in found[1:]]
    return {"resamples": found[0].resamples, "others": others, "p": found[0].p_fwe}


def tested_regions(folder, regions):
    rng, names = np.random.default_rng(0), [f"region{k}" for k in range(regions)]
    rows = [[f"sub-{k}", k % 2, *rng.normal(2.5, 0.2, regions)] for k in range(100)]
    table = io.write_table(folder / "people.tsv", ["participant_id", "group", *names], rows)
    model = {"formula": "group", "contrast": "group", "permutations": 100}
    found = node_named("glm_regions")(table, out_dir=folder, columns=names, **model)
    return {"model": found.model, "regions": found.regions}


def painted_cortex(folder, vertices):
    density, surfaces, values = _DENSITIES[vertices], [], []
    for hemi in "LR":
        inflated = io.fsaverage_surface("inflated", hemi, density)
        depth = io.fsaverage_map("sulc", hemi, density)
        surfaces.append(io.write_surface(folder / f"{hemi}.surf.gii", inflated, hemi))
        values.append(io.write_map(folder / f"{hemi}.shape.gii", depth, hemi))
    return {"surfaces": surfaces, "values": values, "views": ["lateral", "medial"], "signed": True}


def correct_jointly(clock, resamples, others, p):
    from morphosphere.stats.joint import joint_p
    from morphosphere.studies.glm.resamples import read_family

    families = [read_family(Path(path), io.read_map(p)) for path in (resamples, *others)]
    clock(lambda: joint_p(families))


def plot_surfaces(clock, surfaces, values, views, **_):
    from morphosphere.plotting.anatomy import write_anatomy
    from morphosphere.plotting.colours import signed_scale
    from morphosphere.plotting.surfaces import Body

    scale = signed_scale(1.5, "")
    bodies = [
        Body("hemisphere", hemi, io.read_surface(surface), scale.colours(io.read_map(own)))
        for hemi, surface, own in zip("LR", surfaces, values, strict=True)
    ]
    clock(lambda: write_anatomy("picture.png", bodies, scale, views))


CASES = [
    Case("correct-jointly", "{} models", (2, 4, None), family, correct_jointly, "correct_jointly"),
    Case("plot-regions", "{} regions", (12, 68, 400), tested_regions, None, "plot_regions"),
    Case(
        "plot-surfaces",
        "2 x {:,} vertices",
        tuple(_DENSITIES),
        painted_cortex,
        plot_surfaces,
        "plot_surfaces",
        peers=(Peer("nilearn", peers.nilearn_views, up_to="usual", linear=True),),
    ),
]
