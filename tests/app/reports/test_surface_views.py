"""The views in three dimensions, in Chromium."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from browser import new_window, opened, saved, visit
from reported_study import DOSES, LEFT, RIGHT


def pixels(view):
    address = view.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    content = base64.b64decode(address.partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)


def pointed_at(view, x, y=270):
    """The part and the value that the view reads out. Its middle is at (420, 270)."""
    view.locator("canvas").hover(position={"x": x, "y": y})
    part, _, value = view.locator("output").inner_text().partition("; ")
    return part, float(value.rpartition(": ")[2]) if value else None


def look_from(view, side):
    view.get_by_role("button", name=side, exact=True).click()


def test_the_cortical_result_is_shown_on_the_side_that_has_it(study, browser, tmp_path):
    with opened(browser, study[1] / "group_model-dose.html") as page:
        view = page.locator(".view")
        # From above the person's left is on the left, and from the front on the right.
        for side, (left, right) in {"above": (350, 490), "front": (490, 350)}.items():
            look_from(view, side)
            part, t = pointed_at(view, left)
            assert (part, t < -10) == ("left hemisphere", True)
            assert pointed_at(view, right) == ("right hemisphere", None)
            image = pixels(view)[:1000]
            blue = np.nonzero(image[..., 2] - image[..., 0] > 40)[1] / 2
            assert len(blue) > 10_000
            assert (np.sign(blue - 420) == np.sign(left - 420)).all()
        view.get_by_label("Map").select_option("Effect (mm per unit of dose)")
        for side, thickness in {"left": LEFT, "right": RIGHT}.items():
            look_from(view, side)
            # Values are coded in 4,000 steps over 0.2 mm.
            slope = pytest.approx(np.polyfit(DOSES, thickness, 1)[0], abs=1e-4)
            assert pointed_at(view, 420, 220) == (f"{side} hemisphere", slope)
        picture = saved(page, view.get_by_text("Save picture"), tmp_path)
        assert Image.open(picture).width > 2400
        links = [link.get_attribute("href") for link in page.get_by_text("for print").all()]
    with opened(browser, study[1] / "people_model-dose.html") as page:
        plot = study[1] / page.get_by_text("for print").get_attribute("href")
    assert [Image.open(study[1] / link).width for link in links] == [2160] * 3
    assert plot.read_bytes()[:4] == b"%PDF"
    # Thinning is blue. The left hemisphere fills the first column, and half of the second.
    image = np.asarray(Image.open(next(study[1] / n for n in links if "significant" in n)), int)
    above, below = np.array_split((image[..., 2] - image[..., 0] > 40)[:-200], 2)
    sixths = [[part.any() for part in np.split(row, 6, axis=1)] for row in (above, below)]
    assert sixths == [[1, 1, 1, 0, 0, 0], [1, 1, 0, 1, 0, 0]]


def test_the_letters_follow_the_brain_and_nothing_is_mirrored(study, browser):
    record = """() => {
        const draw = CanvasRenderingContext2D.prototype.fillText;
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            window.places[text] = [x, y];
            draw.call(this, text, x, y);
        };
    }"""
    # What lies at the left edge, and at the top, for someone who stands on that side of a head.
    expected = {"left": "AS", "right": "PS", "above": "LA", "below": "RA", "front": "RS"}
    with opened(browser, study[1] / "sub-0.html") as page:
        view = page.locator(".view").first
        page.evaluate(record)
        for side, letters in expected.items():
            page.evaluate("() => { window.places = {}; }")
            look_from(view, side)
            places = {k: v for k, v in page.evaluate("() => places").items() if k in set("LRAPSI")}
            assert "".join(min(places, key=lambda k: places[k][axis]) for axis in (0, 1)) == letters
        # Seen from the left, the temporal pole lies to the left of the middle, and below it.
        look_from(view, "left")
        assert pointed_at(view, 420) == ("left hemisphere", pytest.approx(LEFT[0], abs=0.01))
        brain = pixels(view)[100:980, 380:1300].min(axis=2) < 200
        rows, columns = np.nonzero(brain)
        assert columns[rows > rows.max() - 10].mean() < columns.mean()
        assert rows[columns > columns.max() - 10].mean() > rows.mean()


def test_dragging_and_keys_turn_the_view_alike(study, browser):
    with opened(browser, study[1] / "sub-0.html") as page:
        view = page.locator(".view").first
        look_from(view, "left")
        from_left = pixels(view)
        look_from(view, "behind")
        assert (pixels(view) != from_left).mean() > 0.1
        canvas = view.locator("canvas")
        # Pulling the back of the head to the right, by a degree for two pixels, shows its left.
        ends = {"source_position": {"x": 300, "y": 200}, "target_position": {"x": 480, "y": 200}}
        canvas.drag_to(canvas, **ends)
        page.mouse.move(0, 0)
        np.testing.assert_array_equal(pixels(view), from_left)
        look_from(view, "behind")
        for _ in range(6):
            canvas.press("ArrowRight")
        np.testing.assert_array_equal(pixels(view), from_left)
        canvas.press("+")
        assert (pixels(view) < 255).sum() > 1.2 * (from_left < 255).sum()


def test_shapes_lie_on_their_own_sides(study, browser):
    with opened(browser, study[1] / "group_model-doseSubcortex.html") as page:
        view = page.locator(".view")
        view.get_by_label("Map").select_option("Effect (mm per unit of dose)")
        (left, _), (right, none) = pointed_at(view, 260), pointed_at(view, 580)
        assert (left, right) == ("left hippocampus", "right hippocampus")
        # The body is 3.6 mm high, and grows by 2% a unit. Voxels move one point's slope by 0.03.
        growth = np.mean([pointed_at(view, 260, y)[1] for y in range(210, 300, 20)])
        assert (growth, none) == (pytest.approx(0.07, abs=0.04), pytest.approx(0, abs=0.02))
        view.get_by_label("Show").select_option("right hippocampus")
        assert pointed_at(view, 440)[0] == "right hippocampus"
    with opened(browser, study[1] / "sub-2.html") as page:
        view = page.locator("#sub-2_desc-subcortex .view")
        assert pointed_at(view, 260) == ("left hippocampus", None)
        assert "<b>front</b>" in page.locator("body").text_content()


def test_the_keyboard_and_a_finger_read_values_and_focus_stays_in_sight(mixed, browser):
    with new_window(browser, 1000, 450, has_touch=True) as window:
        page = visit(window.new_page(), mixed / "sub-0.html")
        view = page.locator(".view").first
        look_from(view, "above")
        for _ in range(7):
            view.locator("canvas").press("Shift+ArrowLeft")
        expect(view.locator("output")).to_have_text(re.compile(r"^left hemisphere; .*: 3$"))
        view.locator("canvas").tap(position={"x": 490, "y": 270})
        expect(view.locator("output")).to_have_text(re.compile(r"^right hemisphere; .*: 4$"))

        visit(page, mixed / "qc.html")
        bar = page.locator(".saving")
        for box in page.get_by_role("checkbox").all():
            box.focus()
            assert box.bounding_box()["y"] + box.bounding_box()["height"] <= bar.bounding_box()["y"]
