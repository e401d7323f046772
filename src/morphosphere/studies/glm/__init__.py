"""Test a study at every vertex, voxel or region, and write what was found."""
