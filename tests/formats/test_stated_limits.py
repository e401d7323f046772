from pathlib import Path

from morphosphere.core import limits


def test_the_manual_states_every_limit_of_a_file():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    stated = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert stated
    for name, value in stated.items():
        assert (f"| {value // 10**6:,} MB |" if "BYTES" in name else f"| {value:,} |") in page
