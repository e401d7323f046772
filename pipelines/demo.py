"""Run both levels on a simulated cohort, and check that the planted effect is found."""

from pathlib import Path

from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.surfaces import read_map
from morphosphere.pipelines.group import run_group
from morphosphere.pipelines.options import parse_options
from morphosphere.pipelines.parser import Parser
from morphosphere.pipelines.participant import run_participants
from morphosphere.pipelines.simulation import THINNING_MM, planted_effect, simulate_cohort

_MODEL = ("--formula", "group + age + sex", "--contrast", "group", "--model-name", "demo")


def command(parser: Parser, words: list[str]) -> int:
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    return run_demo(parser.parse_args(words).out_dir.absolute())


def run_demo(out_dir: Path) -> int:
    bids_dir, derivatives = out_dir / "bids", out_dir / "morphosphere"
    print(f"Simulating {bids_dir}: patients are up to {THINNING_MM} mm thinner in one patch.")
    simulate_cohort(bids_dir)
    folders = [str(bids_dir), str(derivatives)]
    if run_participants(parse_options([*folders, "participant", "--density", "10k"])):
        return 1
    results = (
        derivatives / "group" / run_group(parse_options([*folders, "group", *_MODEL]))[0].label
    )
    left, right = (read_map(path) <= ALPHA for path in sorted(results.glob("*_desc-fwe_*.gii")))
    t = read_map(next(results.glob("*_hemi-L_*_stat-t_*.gii")))
    planted = planted_effect(fsaverage_sphere().vertices) > 0
    inside, outside = (left & planted & (t < 0)).sum(), (left & ~planted).sum() + right.sum()
    found = inside > 10 * outside
    print(
        f"The planted effect was {'found' if found else 'NOT found'}: {inside} significant "
        f"vertices lie among the {planted.sum()} planted ones, and {outside} outside."
    )
    return int(not found)
