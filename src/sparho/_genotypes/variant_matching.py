"""Matching a model's variants to the columns of a cohort, by their labels alone."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from .alleles import Orientation, is_indel, normalize_alleles, orient_alleles

type Site = tuple[str, int]

_MISSING_IDS = frozenset({".", "0", "-", "NA"})
_UNKNOWN_CHROMOSOME = "0"
# PLINK's codes for humans. The pseudoautosomal regions have the coordinates of X.
_CHROMOSOME_ALIASES = {
    "23": "X",
    "24": "Y",
    "25": "X",
    "XY": "X",
    "PAR1": "X",
    "PAR2": "X",
    "26": "MT",
    "M": "MT",
}
#: An id or a site with more variants than this is a placeholder. The limit also keeps matching linear.
_MAX_VARIANTS_PER_KEY = 50
#: Builds are compared on the variants to be matched and this many others, since a model may use very few.
_BUILD_SAMPLE_SIZE = 10_000
#: In base pairs. Within one build, a variant's position is corrected by less than this.
_MAX_DISTANCE_WITHIN_BUILD = 1_000_000
#: The values of `Match.matched_by`, in order of preference.
_MATCH_KEYS = "id_and_position", "position", "id"


class Match(NamedTuple):
    """`column` is the matched column, or for a status that starts with "other_" the rejected one, or else -1."""

    status: str
    column: int = -1
    matched_by: str = ""
    orientation: Orientation = Orientation()


@lru_cache(maxsize=1024)
def _normalize_chromosome(label: str) -> str:
    code = label.upper().removeprefix("CHR").lstrip("0") or _UNKNOWN_CHROMOSOME
    return _CHROMOSOME_ALIASES.get(code, code)


@dataclass(frozen=True, eq=False)
class VariantLabels:
    """Arrays with an entry for each column. A model that did not record one of them has None."""

    ids: Any
    alleles: Any
    chromosomes: Any
    positions: Any

    @cached_property
    def sites(self) -> list[Site | None]:
        """The normalised chromosome and the position of each column, or None if the position is unknown."""
        if self.chromosomes is None:
            return [None] * len(self.ids)
        pairs = zip(map(_normalize_chromosome, self.chromosomes), self.positions.tolist(), strict=True)
        return [site if site[1] > 0 else None for site in pairs]

    def get_chromosome(self, index: int) -> str:
        if self.chromosomes is None:
            return _UNKNOWN_CHROMOSOME
        return _normalize_chromosome(self.chromosomes[index])

    def get_alleles(self, index: int) -> tuple[str, str] | None:
        return None if self.alleles is None else normalize_alleles(*self.alleles[index])


def match_labels(model: VariantLabels, cohort: VariantLabels, indices: list[int]) -> list[Match]:
    """Match the variants of `model` at `indices`, in time linear in the number of variants."""
    if _have_same_columns(model, cohort):  # Then ids and sites need not be unique.
        return [_match_same_column(model, cohort, index) for index in indices]
    matcher = _Matcher(model, cohort, indices)
    return [matcher.match_variant(index) for index in indices]


def _have_same_columns(model: VariantLabels, cohort: VariantLabels) -> bool:
    pairs = (model.ids, cohort.ids), (model.positions, cohort.positions), (model.alleles, cohort.alleles)
    if not all(expected is None or np.array_equal(expected, actual) for expected, actual in pairs):
        return False
    if model.chromosomes is None or np.array_equal(model.chromosomes, cohort.chromosomes):
        return True
    return all(model.get_chromosome(index) == cohort.get_chromosome(index) for index in range(len(model.ids)))


def _match_same_column(model: VariantLabels, cohort: VariantLabels, index: int) -> Match:
    orientation = _orient_variant(model, index, cohort, index)
    assert orientation is not None  # Equal alleles always have one.
    return Match("matched", index, "column_order", orientation)


def _orient_variant(
    model: VariantLabels, index: int, cohort: VariantLabels, column: int
) -> Orientation | None:
    if model.alleles is None:
        return Orientation()
    return orient_alleles(model.get_alleles(index), cohort.get_alleles(column))


def _group_indices(keys: Iterable[Hashable], selected_keys: Iterable[Hashable]) -> dict[Any, list[int]]:
    """The indices at which each of `selected_keys` occurs in `keys`. The key None has no indices."""
    groups: dict[Any, list[int]] = {key: [] for key in selected_keys if key is not None}
    for index, key in enumerate(keys):
        if key in groups:
            groups[key].append(index)
    return groups | {None: []}


def _collect_identified_sites(labels: VariantLabels, indices: list[int]) -> set[tuple[str, Site]]:
    """The (id, site) of each variant at `indices` that has both."""
    pairs = ((labels.ids[index], labels.sites[index]) for index in set(indices))
    return {(name, site) for name, site in pairs if site and name not in _MISSING_IDS}


def _are_chromosomes_compatible(first: str, second: str) -> bool:
    return first == second or _UNKNOWN_CHROMOSOME in (first, second)


class _Matcher:
    """Hash indexes of both sets of labels. `index` refers to the model, and `column` to the cohort."""

    def __init__(self, model: VariantLabels, cohort: VariantLabels, indices: list[int]) -> None:
        self.model = model
        self.cohort = cohort
        self.indices = indices
        ids = model.ids[indices]
        sites = [model.sites[index] for index in indices]
        self.columns_by_id = _group_indices(cohort.ids, ids)
        self.columns_by_site = _group_indices(cohort.sites, sites)
        self.indices_by_id = _group_indices(model.ids, ids)
        sites += [cohort.sites[column] for columns in self.columns_by_id.values() for column in columns]
        self.indices_by_site = _group_indices(model.sites, sites)

    @cached_property
    def builds_differ(self) -> bool:
        """Whether most shared ids have moved, and ids match more variants than sites do.

        The second condition is false for ids that were merely renumbered, such as snp1, snp2 and so on.
        """
        sampled = np.linspace(0, len(self.model.ids) - 1, _BUILD_SAMPLE_SIZE).astype(int).tolist()
        model_pairs = _collect_identified_sites(self.model, [*self.indices, *sampled])
        ids = {name for name, _ in model_pairs}
        sites = {site for _, site in model_pairs}
        labels = enumerate(zip(self.cohort.ids, self.cohort.sites, strict=True))
        columns = [column for column, (name, site) in labels if name in ids or site in sites]
        cohort_pairs = _collect_identified_sites(self.cohort, columns)
        model_ids = {(name, site[0]) for name, site in model_pairs}
        shared_id_count = len(model_ids & {(name, site[0]) for name, site in cohort_pairs})
        shared_site_count = len(sites & {site for _, site in cohort_pairs})
        unmoved_count = len(model_pairs & cohort_pairs)
        return shared_id_count > max(2 * unmoved_count, shared_site_count)

    def match_variant(self, index: int) -> Match:
        has_id = self._has_id(index)
        has_site = self._has_site(self.model.sites[index])
        if not has_id and not has_site:
            return Match("unidentified")
        id_columns = self.columns_by_id[self.model.ids[index]] if has_id else []
        site_columns = self.columns_by_site[self.model.sites[index]] if has_site else []
        candidates = []
        rejection = Match("absent")
        for column in dict.fromkeys(id_columns + site_columns):
            matched_by = _get_match_key(column in id_columns, column in site_columns)
            match = self._compare_variant(index, column, matched_by)
            if match.status == "matched":
                candidates.append(match)
            elif rejection.status == "absent":
                rejection = match
        return self._select_best_match(index, candidates) if candidates else rejection

    def _has_id(self, index: int) -> bool:
        name = self.model.ids[index]
        if max(len(self.columns_by_id[name]), len(self.indices_by_id[name])) > _MAX_VARIANTS_PER_KEY:
            return False
        # A model without chromosomes has no other key, so it takes every id literally.
        return name not in _MISSING_IDS or self.model.chromosomes is None

    def _has_site(self, site: Site | None) -> bool:
        counts = len(self.columns_by_site.get(site, ())), len(self.indices_by_site[site])
        return site is not None and max(counts) <= _MAX_VARIANTS_PER_KEY

    def _compare_variant(self, index: int, column: int, matched_by: str) -> Match:
        if not _are_chromosomes_compatible(
            self.model.get_chromosome(index), self.cohort.get_chromosome(column)
        ):
            return Match("other_chromosome", column)
        if matched_by == "position" and self.builds_differ:
            return Match("absent")
        if matched_by == "id" and self._is_distant(index, column) and not self.builds_differ:
            return Match("other_position", column)
        orientation = _orient_variant(self.model, index, self.cohort, column)
        if orientation is None:
            return Match("other_alleles", column)
        match = Match("matched", column, matched_by, orientation)
        return Match("absent") if self._belongs_to_other_variant(index, match) else match

    def _is_distant(self, index: int, column: int) -> bool:
        site, cohort_site = self.model.sites[index], self.cohort.sites[column]
        return bool(site and cohort_site and abs(site[1] - cohort_site[1]) > _MAX_DISTANCE_WITHIN_BUILD)

    def _belongs_to_other_variant(self, index: int, match: Match) -> bool:
        """Whether another variant of the model, at the column's own site, matches the column better."""
        site = self.cohort.sites[match.column]
        if match.matched_by == "id_and_position" or not self._has_site(site):
            return False
        others = [
            _orient_variant(self.model, other, self.cohort, match.column)
            for other in self.indices_by_site[site]
            if other != index
        ]
        if match.matched_by == "id":
            return any(other is not None for other in others) and not self.builds_differ
        # An insertion and a deletion at one site can differ only in the order of their alleles.
        has_other_id = _MISSING_IDS.isdisjoint((self.model.ids[index], self.cohort.ids[match.column]))
        return self._is_swapped_indel(match) and (has_other_id or Orientation() in others)

    def _is_swapped_indel(self, match: Match) -> bool:
        return match.orientation.swapped and is_indel(self.cohort.alleles[match.column])

    def _select_best_match(self, index: int, candidates: list[Match]) -> Match:
        ranks = [self._rank_match(index, match) for match in candidates]
        best_rank = min(ranks)
        best = candidates[ranks.index(best_rank)]
        if ranks.count(best_rank) > 1 or (best.matched_by == "id" and self._has_duplicate_id(index, best)):
            return Match("duplicate")
        return best

    def _rank_match(self, index: int, match: Match) -> tuple[int, ...]:
        """Lower is better. The last entry separates codes that are aliases only in humans, such as 23 and X."""
        chromosomes = self.model.chromosomes
        return (
            _MATCH_KEYS.index(match.matched_by),
            match.orientation.strand_flipped,
            match.orientation.has_missing_allele,
            self._is_swapped_indel(match),
            chromosomes is not None and chromosomes[index] != self.cohort.chromosomes[match.column],
        )

    def _has_duplicate_id(self, index: int, match: Match) -> bool:
        """Whether the model has another variant with this id and these alleles that the column could be."""
        chromosome = self.cohort.get_chromosome(match.column)
        alleles = set(self.model.get_alleles(index) or ())
        return any(
            other != index
            and _are_chromosomes_compatible(self.model.get_chromosome(other), chromosome)
            and set(self.model.get_alleles(other) or ()) == alleles
            for other in self.indices_by_id[self.model.ids[index]]
        )


def _get_match_key(has_same_id: bool, has_same_site: bool) -> str:
    if has_same_id and has_same_site:
        return "id_and_position"
    return "id" if has_same_id else "position"
