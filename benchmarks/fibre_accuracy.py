"""Fibre ODFs beside MRtrix's: simulated crossings, a real brain, and the Fibercup phantom.

Run as ``fibre_accuracy.py FOLDER [crossings] [brain] [fibercup]``. The folder gets fibercup.png.

Both programs get the same responses. The simulated voxels have Rician noise, and are not those on
which the fit's constants were chosen. The phantom is that of Poupon et al. and Fillard et al.
"""

import contextlib
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fibre_references import CUTOFF, crossing_scan, mrtrix_csd, noisy_response, scored
from morphosphere.diffusion import Responses, fibre_model, fit_fibres, odf_peaks
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.io import read_image
from odf_references import dense_minimum
from scans import angles, real_scan
from timing import DATA, heading, row

VOXELS, SEED = 500, 2028
PROTOCOLS = ((90, 3000, 30), (60, 2000, 20), (45, 2500, 20), (64, 1000, 30), (30, 1000, 25))
# The angle, and the first fibre's share. At 0 there is one fibre.
PAIRS = ((0, 0.5), (45, 0.5), (50, 0.5), (60, 0.5), (90, 0.5), (60, 0.7), (90, 0.8))


def mrtrix(words):
    subprocess.run(f"{words} -quiet -force -nthreads 0", shell=True, check=True)


def within(path, mask):
    return read_image(path, channels=True).stored_as(mask.grid, mask.affine).within(mask)


def crossings():
    titles = (f"{a}°" + (f", {s:.0%}" if s != 0.5 else "") for a, s in PAIRS)
    heading(
        "Resolved (%); false peaks per 100 voxels; those above a quarter",
        "",
        "",
        *titles,
        "45° shown as",
    )
    rng = np.random.default_rng(SEED)
    for count, b, snr in PROTOCOLS:
        response, cells = noisy_response(b, snr), {"ours": [], "MRtrix": []}
        shown = {}
        for angle, share in PAIRS:
            directions, signal, fibres = crossing_scan(rng, count, b, snr, angle, VOXELS, share)
            model = fibre_model(np.full(count, b), directions, Responses.of_shell(b, response))
            fits = (
                fit_fibres(signal, model).fod,
                mrtrix_csd(Path(), directions, b, signal, response),
            )
            for own, fods in zip(cells.values(), fits, strict=True):
                axes = fibres[:, : 2 if angle else 1]
                shares = (*scored(fods, axes), scored(fods, axes, 0.25)[1])
                own.append("; ".join(f"{100 * value:.0f}" for value in shares))
            shown[angle] = [separation(fods) for fods in fits]
        for (name, own), apart in zip(cells.items(), shown[45], strict=True):
            row(f"{count}, {b}, {snr}", name, *own, f"{apart:.0f}°")


def separation(fods):
    """The median angle between the two highest peaks, where the second is no ripple."""
    heights = np.linalg.norm(peaks := odf_peaks(fods, 2, CUTOFF), axis=2)
    pairs = peaks[heights[:, 1] > 0.25 * heights[:, 0]]
    return np.median(angles(pairs[:, 0], pairs[:, 1])) if len(pairs) else 0


def brain():
    scan = real_scan(DATA, "hardi") | {"mask": DATA / "dwi/hardi_mask.nii.gz"}
    table = f"{scan['dwi']} -fslgrad {scan['bvec']} {scan['bval']} -mask {scan['mask']}"
    if not Path("wm.nii").exists():
        mrtrix(f"dwi2response dhollander {table} wm.txt gm.txt csf.txt -erode 0")
        mrtrix(f"dwi2fod msmt_csd {table} wm.txt wm.nii gm.txt gm.nii csf.txt csf.nii")
    np.savetxt("wm1.txt", np.loadtxt("wm.txt")[-1:])
    mrtrix(f"dwi2fod csd {table} -shells 2000 wm1.txt csd.nii")
    given = {"response": "wm.txt", "gm_response": "gm.txt", "csf_response": "csf.txt"}
    given = {name: Path(file) for name, file in given.items()}
    fits = {}
    for model, files in (("msmt", given), ("csd", {"response": Path("wm1.txt")})):
        Path(model).mkdir(exist_ok=True)
        fits[model] = odf(**scan, model=model, **files, keep_intensity=True, out_dir=Path(model))
    mask = read_image(fits["csd"].mask)
    mask = mask.with_values(mask.values > 0)
    theirs = np.column_stack([within(f"{name}.nii", mask)[:, 0] for name in ("wm", "gm", "csf")])
    shares, ours = theirs / theirs.sum(axis=1, keepdims=True).clip(1e-9), fits["msmt"]
    densities = np.hstack([within(path, mask) for path in (ours.density, ours.gm, ours.csf)])
    heading("Correlation with msmt_csd", "", "White matter", "Grey matter", "CSF")
    pairs = {"fractions": (within(ours.fractions, mask), shares), "densities": (densities, theirs)}
    for name, (own, peer) in pairs.items():
        row(name, *(f"{r:.4f}" for r in np.diag(np.corrcoef(own.T, peer.T), 3)))
    # Noise outside the brain does not decay, and so passes for faint white matter.
    white = (shares[:, 0] > 0.7) & (theirs[:, 0] * np.sqrt(4 * np.pi) > 0.5)
    fluid = shares[:, 2] > 0.8
    titles = ("Angle: median, 90%", "Height", "35-50° found", "CSF with a peak", "Least value")
    heading(f"Peaks in {white.sum()} voxels of white matter, and {fluid.sum()} of CSF", "", *titles)
    for model, peer in (("csd", "csd.nii"), ("msmt", "wm.nii")):
        fods = within(fits[model].fod, mask), within(peer, mask)
        own, peaks = (odf_peaks(values, 3, CUTOFF) for values in fods)
        own_height, height = np.linalg.norm(own, axis=2), np.linalg.norm(peaks, axis=2)
        apart = np.where(own_height[:, None] > 0, angles(peaks[:, :, None], own[:, None]), 90)
        narrow = np.abs(angles(peaks[:, 0], peaks[:, 1]) - 42.5) < 7.5
        narrow &= white & (height[:, 1] > 0.25 * height[:, 0])
        found = (apart[:, :2].min(2) < 15).all(1) & (np.ptp(apart[:, :2].argmin(2), axis=1) > 0)
        row(
            model,
            ", ".join(f"{a:.1f}°" for a in np.percentile(apart[white, 0].min(1), [50, 90])),
            f"{np.median(own_height[white, 0] / height[white, 0]):.2f}",
            f"{found[narrow].mean():.0%} of {narrow.sum()}",
            " / ".join(f"{(h[fluid, 0] > 0).mean():.0%}" for h in (own_height, height)),
            " / ".join(f"{dense_minimum(np.float64(f[white][::40])).min():.1g}" for f in fods),
        )


def fibercup():
    """The phantom's bundles lie in a plane, so a peak that leaves it by over 30° is false."""
    folder, figure = DATA / "fibercup", Figure((14, 7.3), 100, layout="constrained")
    heading("Fibercup; ours / MRtrix", "b", "Angle", "Voxels with 2 in the plane", "False peaks")
    for b in (650, 1500, 2000):
        vectors, dwi = np.loadtxt(folder / "grad64.txt"), folder / f"acq-averaged_b-{b}.nii.gz"
        np.savetxt("grad.b", np.c_[vectors, b * vectors.any(axis=1)])
        fit = odf(dwi, grad=Path("grad.b"), mask=folder / "wm.nii.gz", model="csd", out_dir=Path())
        mrtrix(f"dwi2fod csd {dwi} -grad grad.b -mask {fit.mask} {fit.response} cup.nii")
        mask = read_image(fit.mask)
        mask = mask.with_values(mask.values > 0)
        both = [odf_peaks(within(path, mask), 5, CUTOFF) for path in (fit.fod, "cup.nii")]
        flat, false = [], []
        for peaks in both:
            heights = np.linalg.norm(peaks, axis=2)
            peaks[heights < 0.25 * heights[:, :1]] = 0
            steep = np.abs(peaks[..., 2]) > 0.5 * heights
            flat.append(f"{((peaks.any(axis=2) & ~steep).sum(axis=1) > 1).mean():.0%}")
            false.append(f"{100 * steep.sum() / len(peaks):.0f}")
        apart = np.median(angles(both[0][:, 0], both[1][:, 0]))
        row(b, f"{apart:.1f}°", " / ".join(flat), " / ".join(false))
    places = mask.places()
    middle = places[:, 2] == np.median(places[:, 2])
    for axes, peaks, name in zip(figure.subplots(1, 2), both, ("Ours", "MRtrix"), strict=True):
        sticks = peaks[middle] / np.linalg.norm(peaks[middle, :1], axis=2, keepdims=True).clip(1e-9)
        ends = places[middle, None, None, :2] + 1.4 * sticks[:, :, None, :2] * [[-1], [1]]
        colours = np.abs(sticks) / np.abs(sticks).max(axis=2, keepdims=True).clip(1e-9)
        axes.add_collection(
            LineCollection(ends.reshape(-1, 2, 2), colors=0.8 * colours.reshape(-1, 3))
        )
        axes.set(title=f"{name}, b = {b}", aspect="equal", xticks=[], yticks=[])
        axes.autoscale()
    figure.savefig("fibercup.png")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(sys.argv[1]):
        for part in (crossings, brain, fibercup):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part()
