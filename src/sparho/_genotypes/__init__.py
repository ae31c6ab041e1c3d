"""PLINK files, and matching their variants and samples to those of a model."""
