"""What a surface file says about its frame or space is honoured."""

from morphosphere.core.icosphere import icosphere
from morphosphere.io import gifti


def test_a_surface_keeps_the_name_of_its_space(tmp_path):
    named = gifti.write_surface(tmp_path / "a.surf.gii", icosphere(1), space="A&B <1>")
    plain = gifti.write_surface(tmp_path / "b.surf.gii", icosphere(1))
    assert gifti.coordinate_space(named) == "A&B <1>"
    assert gifti.coordinate_space(plain) is None
