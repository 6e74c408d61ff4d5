"""Marking in the slice views, for the panel and the effect alike."""
