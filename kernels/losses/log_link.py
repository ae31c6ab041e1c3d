"""The limits of the losses of a mean μ = exp(η)."""

#: The mean stops growing at exp(230) ≈ 1e100, far above any y, so that its square is finite.
MAX_LOG_MEAN = 230.0
#: A smaller y counts as 0, so that μ/y is finite.
MIN_POSITIVE_TARGET = 1e-200
