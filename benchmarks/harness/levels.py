"""Hold every library to a level of x86-64, as on an older node of a cluster."""

import re

import numpy as np

# OpenBLAS's core, MKL's and oneDNN's instructions, torch's kernels, and what NumPy must give up.
HELD_LEVELS = {
    "x86-64-v3": ("Haswell", "AVX2", "avx2", "AVX512|V4"),
    "x86-64-v2": ("Nehalem", "SSE4_2", "default", "AVX|F16C|FMA|V[34]"),
}


def held_to(level):
    """Environment variables. finufft and ducc0 choose for themselves, and cannot be held."""
    core, instructions, capability, beyond = HELD_LEVELS[level]
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return {
        "NUMBA_CPU_NAME": level,
        "NUMBA_CPU_FEATURES": "",
        "OPENBLAS_CORETYPE": core,
        "MKL_ENABLE_INSTRUCTIONS": instructions,
        "ONEDNN_MAX_CPU_ISA": instructions.replace("SSE4_2", "SSE41"),
        "ATEN_CPU_CAPABILITY": capability,
        "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in found if re.search(beyond, name)),
    }
