"""The private names of other libraries that we rely on, for which setup.cfg caps their versions.

To raise a cap, run these and the tests of the module named with the new version.
"""

import inspect
import pkgutil

import numba
import pytest

# By the module that uses them, each with the parameters that it is called or overridden with.
RELIED_ON = {
    "core/kernel_cache.py": {
        "numba.core.caching:NullCache.load_overload": 3,
        "numba.core.caching:NullCache.save_overload": 3,
        "numba.core.caching:InTreeCacheLocator": 2,
        "numba.core.caching:UserWideCacheLocator": 2,
        "numba.core.caching:UserProvidedCacheLocator": 2,
        "numba.core.caching:IndexDataCacheFile": 3,
        "numba.core.codegen:JITCPUCodegen.magic_tuple": 1,
        "numba.core.compiler:CompileResult._reduce": 1,
        "numba.core.compiler:CompileResult._rebuild": 10,
        "numba.core.runtime:rtsys.initialize": 1,
    },
    "interfaces/nipype.py": {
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


def test_numba_still_keeps_its_cache_where_kernel_cache_py_replaces_it():
    assert hasattr(numba.njit(lambda: 0)._cache, "load_overload")
