import subprocess
import sys

import matplotlib
import numpy as np
from PIL import Image

from morphosphere.core.icosphere import icosphere
from morphosphere.core.remembering import remembering
from morphosphere.plotting import signed_scale, write_views
from morphosphere.plotting.bars import colour_bar
from morphosphere.plotting.colours import write_png
from morphosphere.plotting.line_charts import ChartAxis, ChartLine, line_chart
from morphosphere.surface.rendering import render


def _draw(path):
    colour_bar.cache_clear()
    ball, scale = icosphere(2), signed_scale(1.0, "$x^$")
    return write_views(path, ball, scale.colours(ball.vertices[:, 2]), None, scale)


def test_the_bar_runs_from_blue_to_red_as_the_surface_does(tmp_path):
    picture = np.asarray(Image.open(_draw(tmp_path / "ball.png")), int)
    # The bar is 420 pixels wide, in the middle of the strip under the views.
    bar = picture[310, 215:625] / 255
    values = (np.arange(215, 625) + 0.5 - 420) / 210
    # A pixel may show the neighbouring one of the map's 256 colours.
    np.testing.assert_allclose(bar, signed_scale(1.0, "").colours(values), atol=0.03)
    assert bar[0].argmax() == 2
    assert bar[-1].argmax() == 0


def test_a_users_style_changes_no_byte(tmp_path):
    with matplotlib.rc_context({"font.size": 30, "figure.facecolor": "pink", "text.usetex": True}):
        styled = _draw(tmp_path / "styled.png")
    assert styled.read_bytes() == _draw(tmp_path / "plain.png").read_bytes()


def test_listing_the_nodes_loads_no_matplotlib():
    script = (
        "import sys, morphosphere.plotting.colours, morphosphere.interfaces.nodes as nodes;"
        "[nodes.node_named(name) for name in nodes.node_names()];"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_quick_look_loads_none_of_matplotlibs_figures(tmp_path):
    script = (
        "import sys; from morphosphere.core.icosphere import icosphere;"
        "from morphosphere.plotting import signed_scale, write_views;"
        "ball = icosphere(1); write_views('a.png', ball, ball.vertices, 'L', signed_scale(1, 'z'));"
        "assert 'matplotlib.figure' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_pil_reads_back_every_pixel_and_the_resolution(tmp_path, rng):
    pixels = rng.integers(256, size=(7, 5, 3), dtype=np.uint8)
    path = write_png(tmp_path / "noise.png", Image.fromarray(pixels), 300)
    with Image.open(path) as image:
        image.verify()
    with Image.open(path) as image:
        np.testing.assert_array_equal(image, pixels)
        np.testing.assert_allclose(image.info["dpi"], 300, atol=0.02)


def test_a_remembered_view_shows_each_pictures_own_colours_mesh_and_side(rng):
    meshes = [icosphere(2), icosphere(2).with_vertices(icosphere(2).vertices * [1, 2, 1])]
    shots = [(m, rng.random((162, 3)), (x, 0, 0), 30, 20) for m in meshes for x in (1, -1, 1)]
    with remembering():
        found = [render(*shot) for shot in shots]
    np.testing.assert_array_equal(found, [render(*shot) for shot in shots])


def test_an_outline_is_black_where_its_map_is_zero():
    """The ball spans 96 of the 100 rows, so its height 0.51 lies between rows 25 and 26."""
    ball, white = icosphere(3), np.ones((642, 3))
    image = render(ball, white, (1, 0, 0), 100, 100, ball.vertices[:, 2] - 0.51, oversampling=1)
    assert set(np.nonzero(image == 0)[0]) == {25, 26}


def test_a_chart_draws_a_parabola_between_its_axes():
    x, axis = np.linspace(0, 2, 50), ChartAxis("", 0, 2, {})
    chart = line_chart(axis, axis, [ChartLine(x, x**2 / 2, "red")], 500, rising=True)
    red, green, _ = np.moveaxis(np.asarray(chart, int), 2, 0)
    (rows, columns), frame = np.nonzero(red - green > 128), np.nonzero(red < 200)
    top, bottom, left, right = (end(own) for own in frame for end in (min, max))
    expected = bottom - (bottom - top) * ((columns - left) / (right - left)) ** 2
    # The line is 2 pixels wide, and falls by up to 1.5 for each to the right.
    assert len(rows) > 500
    assert np.abs(rows - expected).max() < 4
