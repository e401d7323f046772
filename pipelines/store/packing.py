"""Where a minimal scan's files lie: in one pack beside its data, and one beside its provenance."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from morphosphere.io.files import visible_paths
from morphosphere.io.packs import PACK_ENDING, pack_folder, packed_names
from morphosphere.pipelines.store.derivatives import Unit


def packs_for(unit: Unit, paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """The files that go into each pack."""
    packs: dict[Path, list[Path]] = {}
    for path in paths:
        if folder := pack_folder(path):
            packs.setdefault(folder / f"{unit.label}{PACK_ENDING}", []).append(path)
    return packs


def is_pack(name: str) -> bool:
    """Whether one of a status's ``Files`` only holds others of them."""
    return name.endswith(PACK_ENDING)


def packed_provenance(out_dir: Path) -> Iterator[Path]:
    """The usual paths of all the provenance files that are packed."""
    for pack in visible_paths(out_dir, f"prov/*/*{PACK_ENDING}"):
        yield from (pack.parent / name for name in packed_names(pack))
