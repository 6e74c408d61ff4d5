"""Voxels in their place: grids, volumes, scans and segmentations, and what is done to them as arrays."""
