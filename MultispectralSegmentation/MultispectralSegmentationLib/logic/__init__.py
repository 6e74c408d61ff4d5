"""Nodes in, nodes out. Nothing here imports Qt."""
