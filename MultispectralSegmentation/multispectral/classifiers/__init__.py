"""Classifiers with scikit-learn's habits: `fit` returns self, then `predict` and `predict_proba`.

`X` is `(voxels, features)` and is used as given. Ties go to the lowest label.
"""

__all__: list[str] = []
