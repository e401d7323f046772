"""Rebuild the package's model of the subcortex, in about 80 minutes on one CPU core.

    python model_building/build.py ../shared/data

It reads t1w, head-labels and hoa2 there, and nothing else. Both networks first learn without
three people, and the model of that stage goes to ``--held-out`` for
benchmarks/head_accuracy.py. The labelling network then finishes on everyone.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import head_network
import hemisphere_network as hemispheres
import synthesis
from anatomy import classes, read_people
from morphosphere.io.models import write_model
from morphosphere.segmentation.checks import usual_sizes
from morphosphere.segmentation.heads.labelling import HemisphereLabeller
from morphosphere.segmentation.heads.layout import GREY, HEMISPHERE, NAMES, NUMBERS
from morphosphere.segmentation.heads.model import HeadModel
from morphosphere.segmentation.heads.shapes import blur_of
from morphosphere.studies.segmentation.shipped import BUILT_IN_MODEL
from shape_priors import shapes_of

HELD_OUT = ("aomic-0001", "ds002422-05", "ds002422-10")
# Whose boundaries the model follows: the tracers', as far as leaves the held-out people's Dice
# against FreeSurfer above 0.885.
STYLE = {"t1w": 0.2, "head-labels": 0.4, "hoa2": 0.4}
_SMALL, _LARGE = (40, 48, 40), (48, 64, 56)


def build(data, folder, held_out):
    everyone = read_people(data)
    most = [one for one in everyone if one.name not in HELD_OUT]
    finding = head_network.trained(most, np.linspace(3e-3, 3e-5, 1900), seed=0)
    atlas, shapes = hemispheres.atlas_of(most), [_SMALL] * 3600 + [_LARGE] * 2300
    weights = hemispheres.trained(
        hemispheres.starting_weights(seed=0),
        hemispheres.Patches(most, atlas, seed=0),
        shapes,
        np.linspace(3e-3, 5e-5, len(shapes)),
    )
    if held_out:
        write(held_out, assembled(most, finding, weights, atlas))
    write(folder, assembled(everyone, finding, finished(weights, everyone, atlas), atlas))


def finished(weights, people, atlas):
    patches, rates = hemispheres.Patches(people, atlas, seed=1), np.linspace(6e-4, 1e-5, 700)
    return hemispheres.trained(weights, patches, [_LARGE] * len(rates), rates)


def assembled(people, finding, weights, atlas):
    labeller = HemisphereLabeller(hemispheres.as_drawn_by(weights, STYLE), atlas, ())
    knots, blurs, volumes = synthesis.knots_of(HEMISPHERE), [], []
    for person in people:
        image, truth = synthesis.looked_up(person, knots, classes(1))
        volumes.append(np.tile(truth.sum(axis=(0, 1, 2), dtype=float)[1:-1], 2) * person.size**3)
        if person.image is not None:
            evidence = labeller.evidence(image)
            blurs.append([blur_of(evidence[k]) for k in GREY])
    pairs = zip(shapes_of(people, seed=0), np.median(blurs, axis=0), strict=True)
    shapes = [replace(shape, usual_blur=blur) for shape, blur in pairs]
    return HeadModel(
        head_network.finder_of(finding, people),
        replace(labeller, shapes=shapes),
        usual_sizes(np.array(volumes), np.array(volumes), 1.0),
    )


def write(folder, model):
    folder.mkdir(parents=True, exist_ok=True)
    about = {"Regions": dict(zip(map(str, NUMBERS), NAMES, strict=True)), "Credits": "NOTICE.md"}
    write_model(folder, model.arrays(), about, "head", compressed=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="folder that holds t1w, head-labels and hoa2")
    parser.add_argument("--out-dir", type=Path, default=BUILT_IN_MODEL)
    parser.add_argument("--held-out", type=Path, help="folder for the model without three people")
    given = parser.parse_args()
    with threadpool_limits(1):
        build(given.data, given.out_dir, given.held_out)
