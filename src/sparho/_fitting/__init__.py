"""Fits and paths, as functions of a problem, its folds and settings. Nothing here imports scikit-learn."""
