"""Dividing a scan into tissues: bias field, classes, strokes and context."""
