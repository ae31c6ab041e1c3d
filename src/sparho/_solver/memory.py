"""How much memory a solver may take."""

_FLOOR = 512 * 2**20
_PER_LANE = 8 * 2**20
_MANY_LANES = 2 * 2**30


def matrix_budget(design_bytes: float, n_lanes: int) -> float:
    """Bytes for the Gram matrices and factors of all lanes. Beyond it, the solver works on the columns."""
    return max(design_bytes, _FLOOR, min(_PER_LANE * n_lanes, _MANY_LANES))


def gram_budget(design_bytes: float, n_lanes: int) -> tuple[float, int]:
    """The share of that for a solver on rows, and the most rows that leave its Gram matrices room for factors."""
    budget = 0.75 * matrix_budget(design_bytes, n_lanes)
    return budget, int((0.6 * budget / 8 / n_lanes) ** 0.5)


def has_room(design_bytes: float, lane_bytes: float) -> bool:
    """Whether a few more arrays of `lane_bytes`, which only save time, are small beside X."""
    return 8 * lane_bytes <= max(design_bytes, 2**26)
