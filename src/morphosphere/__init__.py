"""The shape of the brain: spherical maps, weighted SPHARM, curvature and group statistics."""

import os

__version__ = "0.3.0"

# Nipype and Pydra phone home unless this is set before they are imported.
os.environ.setdefault("NO_ET", "1")
