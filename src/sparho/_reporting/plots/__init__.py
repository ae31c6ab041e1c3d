"""Pictures of a fitted estimator or a path. They need matplotlib, which the plot extra installs."""

from .coefficients import plot_coefficients, plot_path
from .curve import plot_search

__all__ = ["plot_coefficients", "plot_path", "plot_search"]
