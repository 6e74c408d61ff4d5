"""The logic and the panel of the Multispectral Segmentation module."""
