"""Arrays in unusual forms."""

import numpy as np
from scipy import sparse


def read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


def convert_to_int64_indices(X):
    X = sparse.csc_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X
