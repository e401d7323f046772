import numpy as np
import pytest
from PIL import Image

from datasets import morphosphere
from morphosphere.core import InputError, Volume
from morphosphere.io import read_image
from morphosphere.registration import build_mosaic, resample_image
from registrations import cut_frames, placement_errors


@pytest.fixture(scope="module")
def image(data):
    return read_image(data / "oasis-slices/0001_T1w.nii.gz")


def test_a_mosaic_of_turned_noisy_shuffled_frames_matches_their_slice(image, rng):
    frames, matrices = cut_frames(image, rng, step=32, turn=np.pi)
    order = [0, *1 + rng.permutation(len(frames) - 1)]
    frames = [frames[index] for index in order]
    mosaic = build_mosaic(frames)
    assert mosaic.consensus.converged
    # Half a pixel, at the far end of the lever that the first frame holds.
    assert placement_errors(mosaic, frames, matrices[order], image).max() < 0.5
    truth = resample_image(image, mosaic.image.grid, mosaic.image.affine, np.eye(4)).values
    misfit = (mosaic.image.values - truth)[mosaic.coverage.values > 0]
    # Little is added to the noise of the frames, which is 2%.
    assert np.sqrt(np.mean(misfit**2)) < 0.025 * image.values.max()


def test_a_round_shaded_field_of_view_and_changing_gain_do_not_mislead(image, rng):
    frames, matrices = cut_frames(image, rng)
    radius = np.hypot(*np.indices((64, 64, 1))[:2] - 31.5) / 32
    lens = (radius < 1) * (1 - 0.4 * radius**2)
    frames = [Volume(f.values * lens * rng.uniform(0.7, 1.3), f.affine) for f in frames]
    assert placement_errors(build_mosaic(frames), frames, matrices, image).max() < 1


def test_frames_of_something_else_are_not_placed(image, data, rng):
    frames = cut_frames(image, rng, step=32)[0][:6]
    other = read_image(data / "oasis-slices/0002_T1w.nii.gz")
    stranger = Volume(other.values[60:124, 100:164], other.affine)
    blank = Volume(np.ones((64, 64, 1)), image.affine)
    assert build_mosaic([blank, *frames, stranger]).placed.tolist() == [False, *[True] * 6, False]
    with pytest.raises(InputError, match="no two frames match"):
        build_mosaic([frames[0], stranger])


def test_the_pages_of_a_tiff_come_back_as_the_picture_they_were_cut_from(image, tmp_path):
    picture = (image.values[30:130, 30:130, 0] * 60_000).astype(np.uint16)
    pages = [Image.fromarray(picture[r : r + 70, c : c + 70]) for r in (0, 30) for c in (0, 30)]
    pages[0].save(tmp_path / "video.tif", save_all=True, append_images=pages[1:])
    assert "placed: 4" in morphosphere("mosaic", tmp_path / "video.tif", "--out-dir", tmp_path)
    shown = np.array(Image.open(tmp_path / "mosaic.png"))
    assert np.corrcoef(shown.ravel(), picture.ravel())[0, 1] > 0.999
