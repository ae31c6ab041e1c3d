"""Dask arrays as moments or as a storage. Importing these modules needs Dask."""
