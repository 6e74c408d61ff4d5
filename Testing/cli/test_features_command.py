"""The `features` command."""

import csv

import numpy as np

from multispectral import read_volume, texture_maps, write_segmentation, write_volume
from multispectral.cli import main
from textured import textured_lesion


def test_it_writes_the_maps_and_the_ranking_and_replaces_nothing(tmp_path, capsys):
    image, _, strokes = textured_lesion()
    write_volume(image, tmp_path / "t2.nrrd")
    write_segmentation(strokes, tmp_path / "strokes.seg.nrrd")
    folder = tmp_path / "maps"
    command = ["features", tmp_path / "t2.nrrd", "-o", folder, "--training", tmp_path / "strokes.seg.nrrd"]
    assert main(command) == 0

    expected = texture_maps([image], training=strokes)
    for name, volume in zip(["fractal_t2.nrrd", "hurst_t2.nrrd"], expected.maps, strict=True):
        written = read_volume(folder / name)
        assert written.grid.same_as(image.grid)
        assert np.array_equal(written.array, volume.array)
    with open(folder / "kld.csv", encoding="utf-8-sig") as file:
        features = [row["Feature"] for row in csv.DictReader(file)]
    assert features == expected.tables["KLD ranking"].column("Feature")
    assert features[0] in capsys.readouterr().out
    assert main(command) == 2
