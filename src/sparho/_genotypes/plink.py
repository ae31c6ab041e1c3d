"""PLINK 1 files: a `.bed` of calls, a `.bim` of variants and a `.fam` of samples."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._design import Calls, Mapped
from .genotypes import Genotypes
from .plink_tables import read_bim, read_fam

_MAGIC, _BY_VARIANT = b"\x6c\x1b", b"\x01"
_HEADER = 3
_SAMPLED = 200  # Variants whose padding is checked,
_TELLING = 20  # and those at which the first sample must differ from it, so that it is no chance.


def read_bed(path: str | os.PathLike[str]) -> Genotypes:
    """Map a PLINK 1 file to memory, at two bits for each call. The genotypes are read only when they are used.

    Each entry counts the first allele of the `.bim`, which is PLINK 2's ALT. A fit gives a missing call the mean of its
    column. Variants with a negative position are excluded, as in PLINK. If the `.bed` changes, using the result raises
    a `ValueError`.

    Parameters
    ----------
    path : str or path
        The path of the `.bed`, with or without its suffix. The `.bim` and `.fam` are in the same directory.
    """
    absolute_path = Path(path).expanduser().absolute()
    has_suffix = absolute_path.suffix in (".bed", ".bim", ".fam")
    stem = str(absolute_path.with_suffix("") if has_suffix else absolute_path)
    bed, bim, fam = (Path(stem + suffix) for suffix in (".bed", ".bim", ".fam"))
    _check_header(bed)
    ids, alleles, chromosomes, positions = read_bim(bim)
    family_ids, sample_ids = read_fam(fam)
    source = Mapped(bed)
    sample_count = len(sample_ids)
    _check_length(len(source.memory) - _HEADER, bed, bim, fam, sample_count, len(ids))
    bytes_per_variant = -(-sample_count // 4)
    _check_padding(source.memory[_HEADER:].reshape(len(ids), bytes_per_variant), bed, fam, sample_count)
    included = np.flatnonzero(positions >= 0)
    if not len(included):
        raise ValueError(f"{bim} has only negative positions, which mark variants as excluded")
    return Genotypes(
        Calls(source, _HEADER + bytes_per_variant * included, sample_count),
        feature_names=ids[included],
        alleles=alleles[included],
        chromosomes=chromosomes[included],
        positions=positions[included],
        sample_ids=sample_ids.copy(),
        family_ids=family_ids.copy(),
    )


def _check_header(bed: Path) -> None:
    with bed.open("rb") as file:
        header = file.read(_HEADER)
    if len(header) < _HEADER and _MAGIC.startswith(header[:2]):
        raise ValueError(f"{bed} is truncated: it has only {len(header)} bytes")
    if header == _MAGIC + b"\x00":
        raise ValueError(
            f"{bed} is sample-major, and must be variant-major; rewrite it with plink2 --make-bed"
        )
    if header != _MAGIC + _BY_VARIANT:
        raise ValueError(
            f"{bed} is not a PLINK 1 .bed file: its magic number is {header.hex(' ')}, not 6c 1b 01. "
            "plink2 --make-bed converts a .pgen or a VCF"
        )


def _check_length(size: int, bed: Path, bim: Path, fam: Path, n: int, p: int) -> None:
    """The `.bed` does not state its shape, so the causes are those that its size allows."""
    if size == (width := -(-n // 4)) * p:
        return
    causes = [f"{bed} is truncated"] if size < width * p else []
    if size and size % width == 0:
        causes.append(f"{bim} has the wrong length, with {p} variants in place of {size // width}")
    if size and size % p == 0:
        causes.append(
            f"{fam} has the wrong length, with {n} samples in place of {size // p * 4 - 3} to {size // p * 4}"
        )
    cause = ", or ".join(causes) or f"{bed} does not belong to {bim.name} and {fam.name}"
    raise ValueError(
        f"{cause}: {n} samples and {p} variants take {width * p + _HEADER} bytes, not {size + _HEADER}"
    )


def _check_padding(table: Any, bed: Path, fam: Path, n: int) -> None:
    """A `.fam` that is under four lines off can leave the size right. The last byte of each variant shows that."""
    first, last = table[:: len(table) // _SAMPLED + 1, [0, -1]].T
    wrong = f"{fam} has the wrong length: it lists {n} samples, and {bed} has"
    if n % 4 and np.ptp(last >> 2 * (n % 4)):
        raise ValueError(f"{wrong} calls for more")
    if n % 4 != 1 and not (last >> 2 * ((n - 1) % 4) & 3).any() and np.count_nonzero(first & 3) >= _TELLING:
        raise ValueError(
            f"{wrong} only padding for the last, which would be homozygous for every first allele. "
            "If it is, as a reference strain can be, move it up with plink2 --indiv-sort"
        )
