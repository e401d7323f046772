"""Where the built-in model lies. A plan reads its description without loading its methods."""

from pathlib import Path

BUILT_IN_MODEL = Path(__file__).with_name("built_in")
