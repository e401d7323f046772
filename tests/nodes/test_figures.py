"""The figures for a paper: what they show lies where their marks and names say."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.interfaces.nodes.plot_regions import plot_regions
from morphosphere.interfaces.nodes.plot_surfaces import plot_surfaces
from morphosphere.interfaces.nodes.slice_picture import slice_picture
from morphosphere.io import write_map, write_surface, write_table
from morphosphere.io.images import write_image
from morphosphere.plotting import Body, figures, forest, plates, signed_scale, write_anatomy
from morphosphere.plotting.bars import colour_bar

BALL = icosphere(2)
RED, GREEN, BLUE = np.eye(3)


@pytest.fixture
def drawn(monkeypatch):
    """Each matplotlib figure that is saved, with its pictures."""
    found = []

    def save(figure, path, *, pdf):
        found.append((figure, [np.asarray(one.get_array(), int) for one in figure.images]))
        return figures.save_figure(figure, path, pdf=pdf)

    for module in (plates, forest):
        monkeypatch.setattr(module, "save_figure", save)
    return found


def texts(figure):
    """Where each text stands, as the column and row of the version for print."""
    height = figure.get_figheight()
    places = ((one.get_text(), *one.get_position()) for one in figure.texts)
    return {text: 300 * np.array([x, height - y]) for text, x, y in places}


def where(rgb, colour):
    """The columns and rows (n, 2) of the pixels in which one channel stands out."""
    rgb = np.asarray(rgb, int)
    return np.argwhere(rgb @ colour - (rgb * (1 - colour)).max(axis=2) > 30)[:, ::-1]


def ball(name, side, centre, colours, radius=8):
    mesh = Mesh(radius * BALL.vertices + centre, BALL.faces)
    return Body(name, side, mesh, colours * np.ones(BALL.vertices.shape))


@pytest.mark.parametrize("centre", [30, 0], ids=["in place", "inflated"])
@pytest.mark.parametrize(
    ("view", "sign"), {"above": 1, "behind": 1, "below": -1, "front": -1, "150,40": 1}.items()
)
def test_the_left_lies_at_the_letter_l_and_is_never_mirrored(drawn, tmp_path, centre, view, sign):
    """Someone behind or above a head has its left on their left. Facing it, they have not."""
    bodies = [ball("a", "R", [centre, 0, 0], BLUE), ball("a", "L", [-centre, 0, 0], RED)]
    write_anatomy(tmp_path / "a.png", bodies, views=[view])
    for name in ("a.png", "a_print.png"):
        image = Image.open(tmp_path / name)
        step = where(image, BLUE).mean(axis=0) - where(image, RED).mean(axis=0)
        assert sign * step[0] > image.width / 4
    letters = texts(drawn[0][0])
    marked = letters["R"] - letters["L"]
    assert step @ marked > 0.999 * np.linalg.norm(step) * np.linalg.norm(marked)


def test_a_medial_view_shows_the_face_towards_the_midline_and_one_side_only(drawn, tmp_path):
    x, y, _ = BALL.vertices.T
    bodies = [
        ball("a", side, [30 * sign, 0, 0], np.where((sign * x < 0)[:, None], own, 0.5))
        for side, sign, own in (("L", -1, RED), ("R", 1, BLUE))
    ]
    for body in bodies:
        body.colours[y > 0.8] = GREEN
    write_anatomy(tmp_path / "a.png", bodies, views=["medial", "left-lateral", "right-lateral"])
    figure, pictures = drawn[0]
    titles = [text for text in texts(figure) if len(text) > 1]
    assert titles == ["Left a\nmedial", "Right a\nmedial", "Left a\nlateral", "Right a\nlateral"]
    shown = [[len(where(one, c)) > one.size / 9 for c in (RED, BLUE)] for one in pictures]
    assert shown == [[True, False], [False, True], [False, False], [False, False]]
    # The left half of a brain, seen from the middle, faces to the right.
    faces_right = [where(one, GREEN)[:, 0].mean() > one.shape[1] / 2 for one in pictures]
    assert faces_right == [True, False, False, True]


def test_each_name_points_at_its_own_structure(drawn, tmp_path):
    own = {"caudate": ([15, 10, 10], RED), "hippocampus": ([25, -20, -15], GREEN)}
    own["thalamus"] = ([10, -20, 5], BLUE)
    bodies = [ball(name, "R", *about) for name, about in own.items()]
    write_anatomy(tmp_path / "a.png", bodies, views=["lateral"])
    figure, image = drawn[0][0], Image.open(tmp_path / "a_print.png")
    lines = 300 * np.array([one.get_xydata() for one in figure.artists])
    lines[..., 1] = image.height - lines[..., 1]
    for name, (_, colour) in own.items():
        _, end = lines[np.linalg.norm(lines[:, 0] - texts(figure)[name], axis=1).argmin()]
        # A ball is about 250 pixels across.
        assert np.linalg.norm(where(image, colour).mean(axis=0) - end) < 25


def test_a_names_line_shows_on_dark_colours(drawn, tmp_path):
    bodies = [ball(name, "R", [0, y, 0], 0.2) for name, y in (("a", -9), ("b", 9))]
    write_anatomy(tmp_path / "a.png", bodies, views=["lateral"])
    grey = np.asarray(Image.open(tmp_path / "a_print.png").convert("L"))[::-1]
    x, y = np.rint(300 * drawn[0][0].artists[-1].get_xydata()[1]).astype(int)
    assert np.ptp(grey[y - 9 : y + 9, x - 9 : x + 9]) > 150


def test_real_meshes_in_voxel_indices_get_no_direction_marks_until_told(drawn, data, tmp_path):
    """They are in the voxels of an image whose axes point left, down and back."""
    meshes = sorted(data.glob("sudmex/*.vtk"))
    plot_surfaces(meshes, out_dir=tmp_path)
    assert {"left caudate", "right thalamus"} < set(texts(drawn[0][0]))
    assert not set("LRAPSI") & set(texts(drawn[0][0]))
    for wrong in ({"views": ["medial"]}, {"axes": "RIP"}, {"axes": "LIA"}, {"axes": "LLP"}):
        with pytest.raises(InputError, match="axes"):
            plot_surfaces(meshes, out_dir=tmp_path, **wrong)
    plot_surfaces(meshes, out_dir=tmp_path, axes="LIP", views=["above"])
    places = texts(drawn[1][0])
    assert places["caudate"][1] < places["thalamus"][1]
    assert places["L"][0] < places["R"][0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"views": ["sideways"]}, "sideways is no view"),
        ({"views": ["right-medial"]}, "no surface is known to be on the right side"),
        ({"names": ["a", "b"]}, "one entry for each of the 1 surface"),
        ({"names": ["right caudate"]}, "on the other side than its name"),
    ],
)
def test_what_cannot_be_drawn_is_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        plot_surfaces(
            [write_surface(tmp_path / "a.surf.gii", BALL, "L")], out_dir=tmp_path, **given
        )


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-1.1, 1), (0, 1.1), (-2, 2)])
def test_a_bar_is_pointed_at_the_ends_that_clip(low, high):
    scale = signed_scale(1.0, "").showing(np.array([low, np.nan, high], np.float32))
    strip = np.asarray(colour_bar(scale, 840, 1).convert("RGB"))[:17]
    heights = (strip.min(axis=2) < 200).sum(axis=0)
    first, last = heights[np.flatnonzero(heights)[[3, -4]]]
    # The bar is 12 pixels high.
    assert (first < 8, last < 8) == (low < -1, high > 1)


def test_only_what_is_shown_counts_as_clipped(drawn, tmp_path):
    z = BALL.vertices[:, 2]
    files = {"values": 3 * z, "p_values": np.where(z > 0, 0.01, 1)}
    files = {name: [write_map(tmp_path / f"{name}.func.gii", v)] for name, v in files.items()}
    surface = write_surface(tmp_path / "a.surf.gii", BALL)
    found = plot_surfaces(
        [surface], out_dir=tmp_path, signed=True, limit=2, views=["left"], pdf=True, **files
    )
    figure, (picture,) = drawn[0]
    assert figure.axes[0]._colorbar.extend == "max"
    assert (where(picture, RED)[:, 1].max() < len(picture) / 2, len(where(picture, BLUE))) == (1, 0)
    assert round(Image.open(found.print_png).info["dpi"][0]) == 300
    assert b"/FontFile2" in found.print_pdf.read_bytes()


def test_slices_pass_through_every_finding_on_its_own_side(drawn, tmp_path):
    """The image is stored from right to left. Each finding is one voxel, off the usual slices."""
    ground = Volume(np.ones((21, 21, 21)), np.diag([-2.0, 2, 2, 1]))
    ground.affine[:3, 3] = 20, -20, -20
    t, p = np.zeros(ground.grid), np.ones(ground.grid)
    for point, value in (([-14, 12, 18], 6), ([14, -12, -18], -5), ([0, 0, 0], 7)):
        voxel = tuple(ground.indices_of(np.array(point, float)).round().astype(int))
        t[voxel], p[voxel] = value, 0.5 if value == 7 else 0.01
    files = [
        write_image(tmp_path / f"{k}.nii", ground.with_values(values))
        for k, values in enumerate((ground.values, t, p))
    ]
    slice_picture(*files[:2], out_dir=tmp_path, p_values=files[2], signed=True)
    figure, pictures = drawn[0]
    titles = [text for text in texts(figure) if text.startswith("Cluster")]
    assert titles == [
        f"Cluster {number}\n{axis} = {mm} mm"
        for number, point in ((1, [-14, 12, 18]), (2, [14, -12, -18]))
        for axis, mm in zip("xyz", point, strict=True)
    ]
    for index, picture in enumerate(pictures[:6]):
        colour, sign = (RED, 1) if index < 3 else (BLUE, -1)
        place = (where(picture, colour).mean(axis=0) / len(picture) - 0.5) * [42, -42]
        expected = np.delete(sign * np.array([-14, 12, 18]), index % 3)
        np.testing.assert_allclose(place, expected, atol=0.2)
        assert ndimage.label(np.ptp(picture[..., [0, 2]], axis=2) > 30)[1] == 1
    # The last tile is axial.
    assert texts(figure)["L"][0] < texts(figure)["R"][0]


@pytest.mark.parametrize("count", [2, 30])
def test_a_forest_plot_has_each_regions_slope_beside_its_name(drawn, tmp_path, rng, count):
    age = np.linspace(20, 80, 40)
    names = [f"{side}_part_{k}_thickness" for side in ("rh", "lh") for k in range(count)]
    values = rng.normal(2.5, 0.05, (len(age), len(names)))
    values[:, count] -= 0.01 * age
    rows = [[k, *row] for k, row in enumerate(np.c_[age, values].tolist())]
    table = write_table(tmp_path / "a.tsv", ["participant_id", "age", *names], rows)
    model = {"formula": "age", "contrast": "age", "permutations": 200}
    tested = glm_regions(table, out_dir=tmp_path, columns=["*_thickness"], **model)
    plot_regions(tested.model, tested.regions, out_dir=tmp_path)
    marks = {}
    for axes in drawn[0][0].axes:
        beside = {one.xy[1]: one.get_text() for one in axes.texts if one.xy[0] == 0}
        dots = axes.collections[-1]
        for (slope, row), colour in zip(dots.get_offsets(), dots.get_facecolors(), strict=True):
            marks[beside[row]] = slope, colour[2] > colour[0]
    plain = [f"{side} part {k}" for side in ("right", "left") for k in range(count)]
    slopes, is_blue = zip(*map(marks.get, plain), strict=True)
    # The table keeps six digits.
    np.testing.assert_allclose(slopes, np.polyfit(age, values, 1)[0], rtol=1e-4)
    assert np.flatnonzero(is_blue).tolist() == [count]
