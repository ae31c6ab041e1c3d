"""The text files of a PLINK 1 fileset, parsed as plink2 parses them."""

import re
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

type Line = tuple[int, list[str]]  # The line number and the fields.

_FAM_FIELD_COUNT = 6
_BIM_COLUMNS = "#CHROM", "ID", "POS", "ALT", "REF"
_BIM_LAYOUT = ["#CHROM", "ID", "CM", "POS", "ALT", "REF"]
_BIM_LAYOUT_WITHOUT_CM = ["#CHROM", "ID", "POS", "ALT", "REF"]
_NUCLEOTIDES = re.compile("[ACGT]+")


def read_fam(path: Path) -> tuple[Any, Any]:
    """The family ids and the sample ids. Under an `#IID` header every family id is "0"."""
    header, lines = _read_lines(path, ("#FID", "#IID"))
    if header[:1] == ["#IID"]:
        _check_field_counts(path, lines, len(header))
        return np.full(len(lines), "0", object), _select_fields(lines, [0])[:, 0]
    if header and header[1:2] != ["IID"]:
        raise ValueError(f"{path} has a header in which IID does not follow #FID")
    _check_field_counts(path, lines, len(header) or _FAM_FIELD_COUNT)
    family_ids, sample_ids = _select_fields(lines, [0, 1]).T
    return family_ids, sample_ids


def read_bim(path: Path) -> tuple[Any, Any, Any, Any]:
    """The ids, alleles, chromosomes and positions of every line. Without a header, the first line sets the layout."""
    header, lines = _read_lines(path, ("#CHROM",))
    layout = header
    if not header:
        layout = _BIM_LAYOUT if len(lines[0][1]) >= len(_BIM_LAYOUT) else _BIM_LAYOUT_WITHOUT_CM
    missing_columns = [name for name in _BIM_COLUMNS if name not in layout]
    if missing_columns:
        raise ValueError(f"{path} has a header without the column(s) {', '.join(missing_columns)}")
    indices = [layout.index(name) for name in _BIM_COLUMNS]
    _check_field_counts(path, lines, max(indices) + 1)
    _check_alignment(path, lines, layout.index("ALT"))
    table = _select_fields(lines, indices)
    return table[:, 1], table[:, 3:], table[:, 0], _parse_positions(path, table[:, 2])


def _read_lines(path: Path, header_names: tuple[str, ...]) -> tuple[list[str], list[Line]]:
    """The fields of the header, if there is one, and the data lines. Other leading lines with # are comments."""
    lines = list(_split_lines(path.read_text("utf-8-sig", errors="backslashreplace")))
    header: list[str] = []
    for index, (_, fields) in enumerate(lines):
        if header or not fields[0].startswith("#"):
            return header, lines[index:]
        if fields[0] in header_names:
            header = fields
    raise ValueError(f"{path} is empty")


def _split_lines(text: str) -> Iterator[Line]:
    """Only spaces and tabs separate fields: `str.split()` would also split an id at a no-break space."""
    for number, line in enumerate(text.replace("\t", " ").split("\n"), 1):
        fields = list(filter(None, line.split(" ")))
        if fields:
            yield number, fields


def _check_field_counts(path: Path, lines: list[Line], min_count: int) -> None:
    for number, fields in lines:
        if len(fields) < min_count:
            raise ValueError(
                f"{path} has {len(fields)} fields in line {number}, and must have at least {min_count}"
            )


def _check_alignment(path: Path, lines: list[Line], allele_index: int) -> None:
    """Reject a line whose extra field has shifted the position into the column of an allele."""
    expected_count = len(lines[0][1])
    for number, fields in lines:
        if (
            len(fields) > expected_count
            and fields[allele_index].isdecimal()
            and _NUCLEOTIDES.fullmatch(fields[-1])
        ):
            raise ValueError(
                f"{path} has {len(fields)} fields in line {number} and {expected_count} in the first, which makes "
                f"{fields[allele_index]!r} an allele. Does its id contain a space?"
            )


def _select_fields(lines: list[Line], indices: list[int]) -> Any:
    select = itemgetter(*indices)
    return np.array([select(fields) for _, fields in lines], object).reshape(len(lines), len(indices))


def _parse_positions(path: Path, texts: Any) -> Any:
    try:
        return np.array([int(float(text)) for text in texts], np.int64)  # R writes 100000 as 1e+05.
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{path} must have a position in each line, and no header unless it starts with #CHROM: {error}"
        ) from error
