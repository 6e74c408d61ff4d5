"""Figures of segmentations: their size, their intensities, their change, and how well two agree."""
