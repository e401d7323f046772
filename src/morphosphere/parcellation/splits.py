"""Which people are trained on, which stop the training, and which only score it."""

from collections.abc import Mapping

import numpy as np

from morphosphere.core.errors import InputError

PARTS = ("train", "validation", "test")


def split_people(given: Mapping[str, str | None], share: float, seed: int) -> dict[str, str]:
    """Each person's part. Unless someone is given to validation, a share of the rest is drawn."""
    if not 0 < share < 1:
        raise InputError(f"the share held out must lie between 0 and 1, not {share}.")
    parts = {person: part or "train" for person, part in given.items()}
    free = sorted(person for person in parts if parts[person] == "train")
    if "validation" not in parts.values() and len(free) > 1:
        count = min(max(round(share * len(free)), 1), len(free) - 1)
        drawn = np.random.default_rng(seed).permutation(len(free))[:count]
        parts |= {free[index]: "validation" for index in drawn}
    if not {"train", "validation"} <= set(parts.values()):
        raise InputError(
            "training needs at least 2 people, one to learn from and one for validation; "
            f"there are {len(free)} to learn from."
        )
    return parts
