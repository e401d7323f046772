"""The image's locked dependencies. ``containers/lock.sh`` brings them up to date."""

import configparser
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
LOCK = (ROOT / "containers/requirements.txt").read_text().replace("\\\n", "")
ENTRIES = [line.split() for line in LOCK.splitlines() if not line.startswith("#")]


def test_lock_satisfies_setup_cfg_and_the_unet_extra():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    lines = setup["options"]["install_requires"] + setup["options.extras_require"]["unet"]
    locked = dict(entry[0].split("==") for entry in ENTRIES)
    for needed in map(Requirement, lines.strip().splitlines()):
        version = locked.get(canonicalize_name(needed.name))
        assert version, f"{needed} is not locked. Run containers/lock.sh."
        assert version in needed.specifier, f"{needed} is locked at {version}."


def test_lock_holds_only_exact_versions_and_their_hashes():
    """No address, index or path of the machine that made it."""
    for pin, *hashes in ENTRIES:
        assert [clause.operator for clause in Requirement(pin).specifier] == ["=="]
        assert {word.rpartition(":")[0] for word in hashes} == {"--hash=sha256"}
    assert "://" not in LOCK
