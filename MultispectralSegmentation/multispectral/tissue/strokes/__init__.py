"""From painted strokes to posteriors: the steps of `classify`."""
