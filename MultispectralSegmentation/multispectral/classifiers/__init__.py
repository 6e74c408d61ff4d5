"""Classifiers with scikit-learn's habits: `fit` returns self, then `predict` and `predict_proba`.

`X` is `(voxels, features)` and is used as given. Ties go to the lowest label.
"""

from ..base.lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "mixture": "GaussianMixture",
        "kmeans": "KMeans",
        "fuzzy": "FuzzyCMeans",
        "som": "SelfOrganizingMap",
        "bayes": "Bayes",
        "neighbors": "NearestNeighbors",
    },
)
