"""What stands behind ``core.kernels``: the compiler, the cache on disk and the linker."""
