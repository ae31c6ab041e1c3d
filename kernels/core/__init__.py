"""The compiled solver: one driver, which calls an objective, a penalty and a subproblem solver by address."""
