"""From voxels or boundary points to a smooth closed surface of genus 0."""
