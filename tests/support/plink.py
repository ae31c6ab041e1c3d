"""PLINK files for tests, written by bed-reader or by plink2."""

import shutil
import subprocess

import numpy as np
import pytest
from bed_reader import open_bed, to_bed

from sparho import read_bed

needs_plink2 = pytest.mark.skipif(shutil.which("plink2") is None, reason="plink2 is not installed")


def run_plink2(*arguments):
    subprocess.run(["plink2", "--memory", "1000", "--threads", "1", *map(str, arguments)], check=True)


def generate_calls(n=203, p=40, seed=0):
    """With 3% missing."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.1, 0.6, p), (n, p)).astype(float)
    return np.where(rng.random((n, p)) < 0.03, np.nan, X)


def write(path, X, **properties):
    p = X.shape[1]
    defaults = {"sid": [f"rs{j}" for j in range(p)], "allele_1": ["A"] * p, "allele_2": ["G"] * p}
    to_bed(path, X, defaults | properties)
    return path


def read(path):
    with open_bed(path) as bed:
        return bed.read(dtype="float64")


def impute_means(X, means=None):
    return np.where(np.isnan(X), np.nanmean(X, axis=0) if means is None else means, X)


def generate_trait(X, seed=0):
    return impute_means(X)[:, :6] @ [1, -1, 0.8, -0.8, 0.6, 0.6] + np.random.default_rng(
        seed
    ).standard_normal(len(X))


def simulate_calls(frequencies, sample_count, seed):
    """Calls in Hardy-Weinberg equilibrium, with none missing."""
    return (
        np.random.default_rng(seed).binomial(2, frequencies, (sample_count, len(frequencies))).astype(float)
    )


def write_variants(path, X, variants, **properties):
    """Write X and return its genotypes. Each of `variants` is "chromosome id position allele_1 allele_2"."""
    chromosomes, ids, positions, first, second = zip(*map(str.split, variants), strict=True)
    labels = {"chromosome": chromosomes, "sid": ids, "allele_1": first, "allele_2": second}
    return read_bed(write(path, X, bp_position=list(map(int, positions)), **labels, **properties))
