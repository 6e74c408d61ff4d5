"""The Segment Editor effect, but for its entry file, which Slicer wants in a folder of its own."""
