"""Conversions of a pandas frame with text columns to each supported kind of frame."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


def convert_to_string_views(frame):
    return pa.table(pl.from_pandas(frame))


def split_into_chunks(frame):
    return pa.Table.from_batches(pa.Table.from_pandas(frame).to_batches(max_chunksize=50))


FRAME_TYPES = {
    "pandas": pd.DataFrame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "arrow-backed views": lambda frame: convert_to_string_views(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "table": split_into_chunks,
    "table of views": convert_to_string_views,
    "record batch": pa.RecordBatch.from_pandas,
}
every_frame_type = pytest.mark.parametrize("convert", FRAME_TYPES.values(), ids=FRAME_TYPES)
