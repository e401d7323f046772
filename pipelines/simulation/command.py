"""The ``simulate`` command."""

from collections.abc import Callable
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.simulation.diffusion import simulate_diffusion
from morphosphere.pipelines.simulation.hippocampus import simulate_hippocampus
from morphosphere.pipelines.simulation.visits import simulate_visits

_STUDIES: dict[str, Callable[..., None]] = {
    "hippocampus": simulate_hippocampus,
    "visits": simulate_visits,
    "diffusion": simulate_diffusion,
}
_PEOPLE = range(4, 10_001)


def command(parser: Parser, words: list[str]) -> int:
    """The command ``simulate``."""
    parser.add_argument("study", choices=_STUDIES, help="Which tutorial's dataset.")
    parser.add_argument("bids_dir", type=Path, metavar="BIDS_DIR", help="A new or empty folder.")
    parser.add_argument("--people", type=int, metavar="N", help="Default: as in the tutorial.")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="Default: 0.")
    parser.add_argument(
        "--decathlon",
        type=Path,
        metavar="DIR",
        help="For hippocampus: take real scans from this Task04_Hippocampus folder.",
    )
    given = {
        key: value for key, value in vars(parser.parse_args(words)).items() if value is not None
    }
    study, folder = given.pop("study"), given["bids_dir"]
    if given.get("people", _PEOPLE[0]) not in _PEOPLE or given["seed"] < 0:
        parser.error(f"--people must be {_PEOPLE[0]} to {_PEOPLE[-1]:,}, and --seed 0 or more")
    if "decathlon" in given and study != "hippocampus":
        parser.error(f"--decathlon is for the hippocampus study, not for {study}")
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder} is already in use. Choose a new folder.")
    _STUDIES[study](**given)
    print(f"Wrote {folder}.")
    return 0
