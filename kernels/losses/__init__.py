"""The built-in losses of one row, each a separately compiled `Derivatives`."""
