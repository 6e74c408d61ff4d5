"""What a classifier sees of each voxel."""
