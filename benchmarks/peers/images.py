"""SimpleITK, MRtrix and cvxpy."""

import numpy as np

MRTRIX_REGISTRATION = (
    "mrregister {moving} {fixed} -type {model} -{model} matrix.txt -transformed registered.nii.gz "
    "-nthreads {threads} -quiet -force"
)
_SAMPLES, _SHRINK = 20_000, np.array([4, 2, 1])


def itk_registration(clock, fixed, moving, model, **_):
    """Mattes mutual information on three levels, with few samples: its faster setting."""
    import SimpleITK as sitk  # noqa: N813

    def register():
        kind = sitk.Euler3DTransform() if model == "rigid" else sitk.AffineTransform(3)
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricSamplingStrategy(method.RANDOM)
        shares = np.minimum(1, _SAMPLES * _SHRINK**3 / target.GetNumberOfPixels())
        method.SetMetricSamplingPercentagePerLevel(shares.tolist(), 1)
        method.MetricUseFixedImageGradientFilterOff()
        method.MetricUseMovingImageGradientFilterOff()
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(
            2, 0.01, 200, gradientMagnitudeTolerance=1e-8
        )
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetShrinkFactorsPerLevel(_SHRINK.tolist())
        method.SetSmoothingSigmasPerLevel([2, 1, 0])
        method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
        method.SetInitialTransform(sitk.CenteredTransformInitializer(target, source, kind))
        return method.Execute(target, source)

    target, source = sitk.ReadImage(fixed), sitk.ReadImage(moving)
    sitk.WriteTransform(transform := clock(register), "xfm.txt")
    sitk.WriteImage(sitk.Resample(source, target, transform), "registered.nii.gz", True, 1)


def itk_pose(template, scan):
    """An affine registration of our template to a crop, from their centres."""
    import SimpleITK as sitk  # noqa: N813

    def image_of(values, affine):
        image = sitk.GetImageFromArray(np.ascontiguousarray(values.T))
        image.SetOrigin(affine[:3, 3].tolist())
        image.SetSpacing(np.linalg.norm(affine[:3, :3], axis=0).tolist())
        return image

    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(image_of(np.uint8(template.neighbourhood), template.affine))
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.02, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([2])
    method.SetSmoothingSigmasPerLevel([0.7])
    found = sitk.AffineTransform(np.eye(3).ravel().tolist(), scan.grid.corners.mean(0).tolist())
    method.SetInitialTransform(found, inPlace=True)
    method.Execute(image_of(template.image, template.affine), image_of(scan.values, scan.affine))
    return np.vstack(
        [np.c_[np.reshape(found.GetMatrix(), (3, 3)), found.GetTranslation()], np.eye(4)[3]]
    )


def cvxpy_minimum(clock, energy, weights):
    import cvxpy as cp
    from scipy import sparse

    modes = np.column_stack([(energy.sampling @ mode).ravel() for mode in energy.modes])
    laplacian = sparse.kron(energy.laplacian, sparse.eye(2))

    def solve():
        eta, alpha = cp.Variable(len(modes)), cp.Variable(modes.shape[1])
        total = (
            cp.sum_squares(eta - energy.evidence.ravel())
            + weights.gradient * cp.quad_form(eta, cp.psd_wrap(laplacian))
            + weights.shape * cp.sum_squares(alpha)
            + weights.residual * cp.sum_squares(eta - energy.mean.ravel() - modes @ alpha)
        )
        cp.Problem(cp.Minimize(total)).solve()
        return eta.value

    return clock(solve)
