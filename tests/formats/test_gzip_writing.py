"""Images are deflated in pieces, which other programs must read as one stream."""

import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from isal import isal_zlib

from morphosphere.core import Volume
from morphosphere.io import write_image
from morphosphere.io.gzip_writing import zlib_stream


@pytest.mark.parametrize("dtype", ["f4", ">i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_an_image_of_many_pieces_reads_back_and_ignores_threads(
    dtype, order, rng, tmp_path, monkeypatch
):
    values = np.asarray(100 * rng.random((70, 90, 99)), dtype, order)[::-1]
    values[..., :50], written = 0, []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        path = write_image(tmp_path / "a.nii.gz", Volume(values, np.eye(4)), {"Space": "any"})
        written.append(path.read_bytes())
    assert written[0] == written[1]
    # zlib stops after one member, and compares its checksum and length.
    assert np.array_equal(
        nibabel.Nifti1Image.from_bytes(zlib.decompress(written[0], 31)).dataobj, values
    )
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)).T, values)


def test_the_bytes_do_not_depend_on_where_the_compressor_lies(rng):
    """ISA-L alone gives other bytes in about three of these 40,000 tries."""
    arrays, obstacles = rng.integers(0, 3, (200, 300), np.uint8), []
    streams = [zlib_stream(array) for array in arrays]
    assert list(map(zlib.decompress, streams)) == [array.tobytes() for array in arrays]
    for _ in range(200):
        obstacles.append(isal_zlib.compressobj(1))
        assert [zlib_stream(array) for array in arrays] == streams


def test_a_constant_that_is_not_zero_still_takes_little_room(tmp_path):
    """As does a map of p, which is 1 nearly everywhere."""
    values = np.ones((64, 64, 64), np.float32)
    path = write_image(tmp_path / "p.nii.gz", Volume(values, np.eye(4)))
    assert path.stat().st_size < values.nbytes / 50
