"""Where a study's values lie: on meshes, in voxels, or in named regions."""
