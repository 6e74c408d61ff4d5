"""From marks to a segment, for the panel and the effect alike. Nothing here imports Qt."""
