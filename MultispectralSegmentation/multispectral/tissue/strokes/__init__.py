"""From painted strokes to posteriors: the steps of `classify`.

With every method, a class that is near its strokes gets a prior that falls with the geodesic distance from
them, and tissue far from the lesion teaches the other classes what nobody painted. The method `auto` also:

- trains again on that outline, which holds the borders that strokes keep clear of;
- averages its results on the corrected and the uncorrected image, since lesions bend the bias field;
- replaces Haslett's step by the weight of a voxel's neighbourhood that best predicts the painted voxels;
- trains again on the whole scan's result when one class fills most of it;
- gives tissues samples of their mixtures with each other when a lesion is sought among them;
- favours white matter for a scattered lesion that was painted there;
- leaves painted voxels their label.
"""
