"""Figures of segmentations: their size, and how well two agree."""
