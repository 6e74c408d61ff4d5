"""Nodes as the core's types, and choices that are saved with the scene. Nothing here imports Qt."""
