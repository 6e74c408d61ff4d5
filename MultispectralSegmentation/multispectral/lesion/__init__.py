"""Outlining one lesion from a click."""
