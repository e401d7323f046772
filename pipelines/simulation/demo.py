"""Run both levels on a simulated cohort, and check that its three planted effects are found."""

import os
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.images import read_image
from morphosphere.io.surfaces import read_map, read_surface
from morphosphere.pipelines.group.level import run_group
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.run.participant import run_participants
from morphosphere.pipelines.simulation import beans, cortex, diffusion
from morphosphere.pipelines.simulation.demo_picture import write_demo_picture
from morphosphere.pipelines.simulation.people import is_simulation
from morphosphere.studies.glm.results import ALPHA

_SETTINGS = ("--density", "10k", "--atlas", cortex.ATLAS, "--structures", "hippocampus")
_MODEL = ("--formula", "group + age + sex", "--contrast", "group", "--model-name", "demo")
_HIPPOCAMPUS_SIZE, _BUMP = 1.3, 2.8
_PLANTED = (
    "thinner cortex in the left frontal lobe",
    "a swelling on top of the left hippocampus",
    "fibres that cross at a narrower angle on the right",
)


def command(parser: Parser, words: list[str]) -> int:
    """The command ``demo``."""
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    return run_demo(parser.parse_args(words).out_dir.absolute())


def run_demo(out_dir: Path) -> int:
    """The exit status is 0 only if all three effects are found where they were planted."""
    bids_dir, derivatives = out_dir / "bids", out_dir / "morphosphere"
    if os.path.lexists(picture := out_dir / "demo.png") and not is_simulation(bids_dir):
        raise InputError(f"{picture} is not the demo's, and would be lost. Choose another folder.")
    print(f"Simulating {bids_dir}, in which patients have:", *_PLANTED, sep="\n  ", flush=True)
    _simulate(bids_dir)
    folders = [str(bids_dir), str(derivatives)]
    if run_participants(parse_options([*folders, "participant", *_SETTINGS])):
        return 1
    models = run_group(parse_options([*folders, "group", *_MODEL]))
    surface, shapes, fields = (derivatives / "group" / model.label for model in models)
    thinning, swelling = _significant_t(surface), _significant_t(shapes)
    mean = read_surface(next(shapes.glob("*_desc-mean_boundary.surf.gii")), topology="any")
    odfs = {
        group: read_image(next(fields.glob(f"*_desc-{end}_dwimap.nii.gz")), channels=True).upright()
        for group, end in (("controls", "low"), ("patients", "high"))
    }
    hits = (_thinning_hits(thinning), _swelling_hits(swelling, mean), _narrowing_hits(fields))
    found = [_was_found(*pair) for pair in zip(_PLANTED, hits, strict=True)]
    write_demo_picture(picture, thinning, (mean, swelling), odfs, diffusion.PATCH)
    print(f"Picture: {picture}")
    return int(not all(found))


def _simulate(bids_dir: Path) -> None:
    cohort, generator = cortex.simulate_cohort(bids_dir), np.random.default_rng(1)
    for person in cohort:
        left, right = _HIPPOCAMPUS_SIZE * generator.normal(1, 0.02, 2)
        bodies = {17: beans.bean(left, _BUMP * person.is_patient), 53: beans.bean(right, side=-1)}
        folder = cortex.subjects_dir(bids_dir) / person.participant_id
        own = {number: beans.uneven(body, generator) for number, body in bodies.items()}
        beans.write_label_image(folder / "mri" / "aseg.mgz", own)
    diffusion.add_diffusion_scans(bids_dir, cohort, generator)


def _was_found(effect: str, hits: Booleans) -> bool:
    """``hits`` says of each significant place whether it shows what was planted."""
    inside, outside = int(hits.sum()), int((~hits).sum())
    found = inside > 10 * outside
    print(
        f"{'Found' if found else 'NOT found'}: {effect}, at {inside} significant places; "
        f"{outside} lie elsewhere."
    )
    return found


def _significant_t(folder: Path) -> Floats:
    """NaN where it is not significant. The left hemisphere comes first."""
    t, p = (
        np.concatenate([read_map(path) for path in sorted(folder.glob(f"*_stat-{name}_*.gii"))])
        for name in "tp"
    )
    return np.where(p <= ALPHA, t, np.nan)


def _thinning_hits(t: Floats) -> Booleans:
    left = cortex.planted_effect(fsaverage_sphere().vertices) > 0
    return np.asarray((np.r_[left, np.zeros_like(left)] & (t < 0))[~np.isnan(t)])


def _swelling_hits(t: Floats, mean: Mesh) -> Booleans:
    top = beans.BEAN_CENTRE + _HIPPOCAMPUS_SIZE * np.array([0, 0, beans.BUMP_HEIGHT])
    near = row_norm(mean.vertices - top) < 2 * _HIPPOCAMPUS_SIZE * _BUMP
    return np.asarray((near & (t > 0))[~np.isnan(t)])


def _narrowing_hits(folder: Path) -> Booleans:
    p = read_image(next(folder.glob("*_stat-p_*.nii.gz")))
    places = Volume(p.values <= ALPHA, p.affine).places()
    # The patch has a soft edge, and smoothing widens it.
    return row_norm(places - diffusion.PATCH) < 2 * diffusion.PATCH_RADIUS_MM
