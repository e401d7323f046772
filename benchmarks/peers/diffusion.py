"""cvxpy, DIPY and MRtrix."""

import numpy as np

_SCAN = "-fslgrad {bvec} {bval} -mask {mask} -nthreads {threads} -quiet"
MRTRIX_CSD = "dwi2fod msmt_csd {dwi} {response} odf.nii.gz -shells 2000 -lmax 8 " + _SCAN
MRTRIX_PENALISED_CSD = "dwi2fod csd {dwi} {response} odf.nii.gz -shells 2000 " + _SCAN
MRTRIX_TISSUES = (
    "dwi2fod msmt_csd {dwi} {response} wm.nii.gz {gm_response} gm.nii.gz {csf_response} csf.nii.gz "
    + _SCAN
)
MRTRIX_RESPONSES = "dwi2response dhollander {dwi} wm.txt gm.txt csf.txt -erode 0 -force " + _SCAN
MRTRIX_TENSORS = (
    "dwi2tensor {dwi} tensor.nii.gz " + _SCAN + " && tensor2metric tensor.nii.gz -fa fa.nii.gz "
    "-adc md.nii.gz -vector direction.nii.gz -mask {mask} -nthreads {threads} -quiet"
)


def sums_of_squares(clock, voxels, degree, **_):
    """The program is compiled once, off the clock, and Clarabel solves it."""
    from odf_references import SumOfSquares

    signal, vectors = np.load(voxels).values()
    program = SumOfSquares(vectors, degree, 0.006)
    program.solve(signal[0])
    return clock.in_part(
        lambda count: list(map(program.solve, signal[:count])), 100, len(signal), "voxels"
    )


def dipy_tensors(clock, dwi, bval, bvec, mask, **_):
    import nibabel
    from dipy.core.gradients import gradient_table
    from dipy.reconst.dti import TensorModel

    image, inside = nibabel.load(dwi), nibabel.load(mask).get_fdata() > 0
    signal = image.get_fdata(dtype=np.float32)
    model = TensorModel(gradient_table(np.loadtxt(bval), bvecs=np.loadtxt(bvec).T))
    fit = clock(lambda: model.fit(signal, mask=inside))
    maps = {"tensor": fit.lower_triangular(), "fa": fit.fa, "md": fit.md, "v1": fit.evecs[..., 0]}
    for name, values in maps.items():
        nibabel.Nifti1Image(np.float32(values), image.affine).to_filename(f"{name}.nii.gz")
