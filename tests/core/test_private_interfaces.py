"""The private names of other libraries that we rely on, for which setup.cfg caps their versions.

To raise a cap, run these and the tests of the module named with the new version.
"""

import inspect
import pkgutil

import numpy as np
import pytest

from morphosphere.core.compiled.compiler import compiled, type_of
from morphosphere.core.compiled.linker import linked

# By the module that uses them, each with the parameters that it is called or overridden with.
RELIED_ON = {
    "core/compiled/compiler.py": {
        "numba.core.codegen:JITCodeLibrary._get_compiled_object": 1,
        "numba.core.codegen:JITCodeLibrary.has_dynamic_globals": None,
        "numba.core.codegen:JITCPUCodegen.magic_tuple": 1,
        "numba.core.funcdesc:FunctionDescriptor.env_name": None,
        "numba.core.funcdesc:FunctionDescriptor.llvm_cpython_wrapper_name": None,
    },
    "core/compiled/linker.py": {
        "numba._dynfunc:Environment": None,
        "numba._dynfunc:c_helpers": None,
        "numba._dynfunc:make_function": None,
        "numba._helperlib:c_helpers": None,
        "numba._version": None,
        "numba.core.runtime._nrt_python:c_helpers": None,
    },
    "interfaces/nipype.py": {
        "nipype:config._sections": None,
        "nipype.pipeline.engine:Node._get_hashval": 1,
    },
    "interfaces/pydra.py": {
        "pydra.compose.python:Task._compute_hashes": 1,
        "pydra.compose.python:Task._splitter": None,
    },
    "pipelines/slurm/sbatch.py": {
        "submitit:SlurmExecutor._make_submission_file_text": 3,
        "submitit:SlurmExecutor._make_submission_command": 2,
        "submitit:SlurmExecutor._submit_command": 2,
    },
}


@pytest.mark.parametrize(
    ("user", "name", "count"),
    [(user, *use) for user, names in RELIED_ON.items() for use in names.items()],
)
def test_a_private_name_is_still_there_and_takes_the_same(user, name, count):
    try:
        found = pkgutil.resolve_name(name)
        if count is not None:
            inspect.signature(found).bind(*[None] * count)
    except (ImportError, AttributeError, TypeError) as error:
        pytest.fail(f"{user} relies on {name}, which has changed: {error}")


def test_a_stored_kernel_still_links_and_runs():
    """This also uses a library's ``_final_module``, and the symbols of numba's runtime."""

    def backwards(values):
        return values[::-1]

    _, code = compiled(backwards, (type_of(np.arange(2.0)),))
    assert linked(code)(np.arange(2.0)).tolist() == [1, 0]
