"""The demo keeps a picture that is not its own."""

import pytest

from morphosphere.pipelines.cli import main


@pytest.mark.parametrize("has_empty_bids_folder", [False, True])
def test_a_users_picture_is_not_replaced(tmp_path, capsys, has_empty_bids_folder):
    (tmp_path / "demo.png").write_text("mine")
    if has_empty_bids_folder:
        (tmp_path / "bids").mkdir()
    assert main(["demo", str(tmp_path)]) == 2
    assert "demo.png is not the demo's" in capsys.readouterr().err
    assert (tmp_path / "demo.png").read_text() == "mine"
