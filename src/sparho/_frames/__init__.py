"""Data frames as features: factors, their levels, and settings by name."""
