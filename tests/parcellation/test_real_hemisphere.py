import numpy as np

from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.interfaces.nodes.sphere_map import sphere_map
from morphosphere.io import read_sphere, read_surface
from morphosphere.io.templates import template_at
from morphosphere.studies.parcellation.placing import place

FILLED_RIGHT = ["44", "23", "36", "49", "51", "55", "57", "59", "61"]


def test_a_hemisphere_from_labels_is_mirrored_onto_the_left_template(data, tmp_path):
    """The warp ties a knot in a knob of this one, which even smoothing shrinks to a point."""
    image = data / "miccai2012/1039_glm.nii.gz"
    path = label_mesh(image, labels=FILLED_RIGHT, out_dir=tmp_path).surface
    white, sphere = read_surface(path), read_sphere(sphere_map(path, out_dir=tmp_path).sphere)
    placed = place(white, sphere, "R", template_at("L", "10k"))
    assert placed.score > 0.88
    assert np.linalg.det(placed.points[white.faces]).max() < 0
