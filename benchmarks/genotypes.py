"""Generated genotypes with linkage and missing calls, written as PLINK 1 files, and traits for them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

_BLOCK, _FOUNDERS = 25, 64  # Each haplotype copies one founder over a block of variants.
_RECOMBINATION = 0.15  # Between neighbours, in the founders.
_MISSING = 0.01
_CODES = np.array([3, 2, 0], np.uint8)  # Of 0, 1 and 2 copies.


class Traits(NamedTuple):
    """Of the variance of `level`, the variants explain 45% and the covariates 10%. `disease` is its top 30%."""

    covariates: np.ndarray
    level: np.ndarray
    disease: np.ndarray


def _draw_founders(rng: np.random.Generator) -> np.ndarray:
    """Their alleles at the variants of one block. Frequencies run from 2% to 50%, and most are low."""
    draws, kept = rng.random((_BLOCK, _FOUNDERS)), rng.random((_BLOCK, _FOUNDERS)) > _RECOMBINATION
    latent = np.take_along_axis(draws, np.maximum.accumulate(np.arange(_BLOCK)[:, None] * ~kept), axis=0)
    carriers = np.ceil(_FOUNDERS * 0.02 * 25 ** rng.random((_BLOCK, 1)))
    return (latent.argsort(axis=1).argsort(axis=1) < carriers).astype(np.uint8)


def write_cohort(stem: Path, n: int, p: int, seed: int, n_causal: int) -> Traits:
    """Write the three files. p is a multiple of 25. Each causal variant explains a random share of the trait."""
    rng, genetic = np.random.default_rng([seed, n, p]), np.zeros(n)
    effects = np.zeros(p)
    effects[rng.choice(p, n_causal, replace=False)] = rng.standard_normal(n_causal)
    with stem.with_suffix(".bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for block in effects.reshape(-1, _BLOCK):
            alleles, pairs = _draw_founders(rng), rng.integers(_FOUNDERS**2, size=n)
            copies = (alleles[:, :, None] + alleles[:, None]).reshape(_BLOCK, -1)
            genetic += (block / copies.std(axis=1) @ copies)[pairs]
            codes = np.zeros((_BLOCK, -(-n // 4) * 4), np.uint8)
            codes[:, :n] = _CODES[copies].take(pairs, axis=1)
            lost = round(_MISSING * _BLOCK * n)
            codes[rng.integers(_BLOCK, size=lost), rng.integers(n, size=lost)] = 1
            file.write(
                (codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes()
            )
    stem.with_suffix(".bim").write_text("".join(f"1\trs{j}\t0\t{1000 * j + 1}\tA\tG\n" for j in range(p)))
    stem.with_suffix(".fam").write_text("".join(f"f{i} s{i} 0 0 0 -9\n" for i in range(n)))
    covariates = rng.standard_normal((n, 10))
    level = 0.45**0.5 * (genetic / genetic.std() + rng.standard_normal(n)) + 0.1 * covariates.sum(axis=1)
    return Traits(covariates, level, level > np.quantile(level, 0.7))
