"""The most that a file may hold. Readers check these before they load its data."""

from morphosphere.core.errors import InputError

MAX_VERTICES = 5_000_000
# A closed surface has about twice as many triangles as vertices.
MAX_FACES = 12_000_000
MAX_VOXELS = 200_000_000
MAX_VALUES = 8_000_000_000
MAX_VOLUMES = 5000
MAX_ROWS = 2_000_000
MAX_TEXT_BYTES = 200_000_000
MAX_GRADIENT_BYTES = 5_000_000
MAX_UNPACKED_BYTES = 2_000_000_000


def require_at_most(limit: int, count: int, things: str) -> None:
    """For a reader, which puts the file's name in front of the message."""
    if count > limit:
        raise InputError(f"declares {count:,} {things}; the limit is {limit:,}.")


def require_size(limit: int, size: int, advice: str = "") -> None:
    """Refuse more than ``limit`` bytes. The message follows a file's name."""
    if size > limit:
        raise InputError(
            f"holds {size / 1e6:,.0f} MB; the limit is {limit / 1e6:,.0f} MB. {advice}".strip()
        )
