"""Learn each grey structure's shapes from everyone's labels."""

import numpy as np
from scipy import ndimage

import synthesis
from anatomy import classes
from morphosphere.core.boxes import bounding_box
from morphosphere.segmentation import segmentation_pca
from morphosphere.segmentation.heads import shapes
from morphosphere.segmentation.heads.layout import GREY, HEMISPHERE
from morphosphere.segmentation.rasters import MIRROR, Grid, Raster

_MODES, _SPACING, _BLUR, _MARGIN = 40, 1.5, 0.6, 3


def shapes_of(people, seed):
    """From both hemispheres, of which the left gets larger ventricles, as with age."""
    rng, examples = np.random.default_rng(seed), []
    for person in people:
        left, right = map(synthesis.knots_of, (HEMISPHERE.posed(MIRROR), HEMISPHERE))
        left = synthesis.widened(left, synthesis.ventricle_pulls(person), *rng.uniform(0, (5, 2.5)))
        for side, knots in enumerate((left, right)):
            _, shares = synthesis.looked_up(person, knots, classes(side))
            examples.append([_cut_out(shares[..., k]) for k in GREY])
    return [_shape(own) for own in zip(*examples, strict=True)]


def _cut_out(shares):
    near = Raster(shares, HEMISPHERE.affine).cropped(bounding_box(shares > 0, _MARGIN))
    return Raster(ndimage.gaussian_filter(near.values, _BLUR), near.affine)


def _shape(examples):
    spread = np.mean([shapes.moments(one)[1] for one in examples], axis=0)
    reach = 3.2 * np.sqrt(np.diag(spread)) + _MARGIN
    grid = Grid.around(np.array([-reach, reach]), _SPACING)
    aligned = np.array([one.on(grid.posed(shapes.pose_of(one, spread)), 0) for one in examples])
    mask = ndimage.binary_dilation((aligned > 0.3).mean(axis=0) > 0.02, iterations=2)
    found = segmentation_pca(shapes.two_parts(aligned[:, mask]), "ilr", _MODES)
    modes = found.modes * np.sqrt(found.variances, dtype=np.float32)[:, None, None]
    return shapes.StructureShape(mask, grid.affine, spread, found.mean, modes, usual_blur=1.0)
