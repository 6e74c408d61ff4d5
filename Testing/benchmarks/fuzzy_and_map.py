"""Fuzzy c-means beside scikit-fuzzy, and the self-organizing map beside MiniSom, on one BraTS brain."""

import numpy as np
from common import brain_voxels, brats_cases, print_table, run_parts, timed

from multispectral.classifiers import FuzzyCMeans, SelfOrganizingMap

CLASSES = 6


def squared_distances(voxels, centres):
    return np.stack([np.square(voxels - centre).sum(axis=1) for centre in centres])


def print_comparison(measure, runs):
    """`runs` are (name, seconds, value of the measure), with the peer first."""
    _, peer_seconds, peer_value = runs[0]
    print_table(
        ["Method", "Seconds", "Speed-up", measure, "Against the peer"],
        [
            [
                name,
                seconds,
                f"{peer_seconds / seconds:.0f}x",
                f"{value:.5f}",
                f"{value / peer_value - 1:+.3%}",
            ]
            for name, seconds, value in runs
        ],
    )


def fcm(data):
    """Six classes and m = 2, with every voxel's memberships."""
    import skfuzzy

    voxels = brain_voxels(brats_cases(data)[0])

    def peer():
        # The tolerance of its documentation's examples. A much looser one stops it at its flat start.
        return skfuzzy.cmeans(voxels.T, CLASSES, 2, error=0.005, maxiter=1000, seed=0)[0]

    def ours(**options):
        model = FuzzyCMeans(CLASSES, **options).fit(voxels)
        model.predict_proba(voxels)
        return model.cluster_centers_

    runs = []
    for name, function, repeats in (
        ("scikit-fuzzy", peer, 1),
        ("FuzzyCMeans", ours, 3),
        ("FuzzyCMeans, adaptive m", lambda: ours(adaptive=True), 3),
    ):
        centres, seconds = timed(function, repeats)
        runs.append((name, seconds, np.mean(1 / (1 / squared_distances(voxels, centres)).sum(axis=0))))
    print_comparison("Objective per voxel", runs)


def som(data):
    """A 5 x 5 map, then every voxel's node. MiniSom takes 20,000 steps and its vectorised look-up."""
    from minisom import MiniSom

    voxels = brain_voxels(brats_cases(data)[0])

    def peer():
        model = MiniSom(5, 5, voxels.shape[1], random_seed=0)
        model.random_weights_init(voxels)
        model.train(voxels[np.random.default_rng(0).integers(len(voxels), size=20_000)], 20_000)
        model.quantization(voxels)
        return model.get_weights().reshape(25, -1)

    def ours(**options):
        model = SelfOrganizingMap((5, 5), **options).fit(voxels)
        model.predict(voxels)
        return model.cluster_centers_

    runs = []
    for name, function in (
        ("MiniSom", peer),
        ("SelfOrganizingMap", ours),
        ("SelfOrganizingMap, no conscience", lambda: ours(conscience=0)),
    ):
        nodes, seconds = timed(function, 3)
        runs.append((name, seconds, np.sqrt(squared_distances(voxels, nodes).min(axis=0)).mean()))
    print_comparison("Quantisation error", runs)


if __name__ == "__main__":
    run_parts(__doc__, fcm=fcm, som=som)
