"""How two pairs of allele codes correspond: in which order, and on which strand."""

from functools import lru_cache
from typing import NamedTuple

type Alleles = tuple[str, str]

NO_ALLELE = "NA"  # Both alleles of a column that is not a variant.
_MISSING_ALLELE = "."  # PLINK writes this, or 0, for an allele that no sample has.
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_STRANDED_SYMBOLS = frozenset("ACGT-*" + _MISSING_ALLELE)


class Orientation(NamedTuple):
    """The alleles of a cohort's variant relative to those of the model."""

    swapped: bool = False  # The cohort counts the model's other allele.
    strand_flipped: bool = False
    has_missing_allele: bool = False
    is_ambiguous: bool = False  # On the opposite strand, the same codes would mean the opposite of `swapped`.


@lru_cache(maxsize=1024)
def normalize_alleles(first: str, second: str) -> Alleles:
    first, second = (_MISSING_ALLELE if allele == "0" else allele.upper() for allele in (first, second))
    return first, second


def is_indel(alleles: Alleles) -> bool:
    return len(alleles[0]) != len(alleles[1])


@lru_cache(maxsize=1024)
def orient_alleles(expected: Alleles, actual: Alleles) -> Orientation | None:
    """Compare two normalised pairs, preferring the same strand. None means that they are different variants."""
    has_missing_allele = _MISSING_ALLELE in actual
    forward = _detect_swap(expected, actual)
    reverse = None
    if _STRANDED_SYMBOLS.issuperset("".join(expected + actual)):
        reverse = _detect_swap(expected, (_reverse_complement(actual[0]), _reverse_complement(actual[1])))
    if forward is not None:
        return Orientation(forward, False, has_missing_allele, is_ambiguous=reverse not in (None, forward))
    return None if reverse is None else Orientation(reverse, True, has_missing_allele)


def _reverse_complement(allele: str) -> str:
    return allele.translate(_COMPLEMENTS)[::-1]


def _detect_swap(expected: Alleles, actual: Alleles) -> bool | None:
    """Whether `actual` is `expected` in reverse order, or None if it is `expected` in neither order."""
    for swapped, (first, second) in (False, actual), (True, actual[::-1]):
        if first in (expected[0], _MISSING_ALLELE) and second in (expected[1], _MISSING_ALLELE):
            return swapped
    return None
