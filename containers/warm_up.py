"""Call every kernel with the types that real use gives it: each node's example, then rarer paths.

A new kernel that no example reaches needs a line here; tests/containers/ fails until it has one.
"""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

import numpy as np

from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes import node_named
from morphosphere.surface.inflation import inflate
from morphosphere.surface.registration.untangle import untangled

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
# The image has no pytest, which the examples import only for marks.
sys.modules["pytest"] = Mock()

from datasets import bean, write_label_image  # noqa: E402
from node_examples import AREAS, parcellation  # noqa: E402

VARIANTS = [
    ("glm", {"correction": "tfce", "variance": "unequal"}),
    ("glm", {"variance": "equal"}),
    ("manifold_test", {"variance": "equal"}),
    ("glm", {"table": "@visits", "correction": "cluster-mass"}),
    ("image_register", {"model": "diffeomorphic"}),
    ("label_mesh", {"image": "@pierced", "labels": ["17"]}),
    ("odf", {"model": "csa"}),
]


def warm_up(folder):
    areas = [area for area in AREAS if area is not parcellation or find_spec("torch")]
    examples = {name: arguments for area in areas for name, arguments in area.EXAMPLES.items()}
    files = {name: path for area in areas for name, path in area.write_inputs(folder).items()}
    files |= {"visits": _uneven_visits(files["table"]), "pierced": _pierced_label(folder)}

    def resolved(value):
        if isinstance(value, list):
            return [resolved(item) for item in value]
        return files[value[1:]] if str(value).startswith("@") else value

    for name, changes in [(name, {}) for name in examples] + VARIANTS:
        arguments = {key: resolved(value) for key, value in (examples[name] | changes).items()}
        execute(node_named(name), out_dir=tempfile.mkdtemp(dir=folder), **arguments)
    _open_a_fold()
    inflate(icosphere(6))  # Only a large mesh is simplified first.


def _uneven_visits(table):
    """People with more visits have steadier means, which shuffling must allow for."""
    rows = [
        f"{person}\t{'ab'[person % 2]}\t{row}.func.gii"
        for row, person in enumerate([0, 0, 0, 1, 2, 3, 4, 5])
    ]
    path = table.with_name("uneven.tsv")
    path.write_text("\n".join(["participant_id\tgroup\tpath", *rows]))
    return path


def _pierced_label(folder):
    def inside(points):
        return bean()(points) & (np.hypot(points[..., 0] + 15, points[..., 1]) > 0.5)

    return write_label_image(folder / "pierced.mgz", {17: inside})


def _open_a_fold():
    sphere = icosphere(2)
    vertices, (first, second, _) = sphere.vertices.copy(), sphere.faces[0]
    vertices[[first, second]] = vertices[[second, first]]
    untangled(sphere.with_vertices(vertices))


if __name__ == "__main__":
    (destination := Path(sys.argv[1])).mkdir()
    warm_up(destination)
