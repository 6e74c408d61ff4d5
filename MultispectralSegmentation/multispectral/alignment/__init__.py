"""Bringing images of one patient to one position."""
