"""The logic and the panel of the SeedTumorDetect module."""
