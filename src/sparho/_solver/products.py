"""Products with the columns of the working sets."""

from typing import NamedTuple

import numpy as np

from .._design import RowDesign
from .._kernels import products
from .._kernels.bundles import BUNDLE
from .._kernels.columns import Columns
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._kernels.packs import packs
from .._threads import Threads


class WorkingColumns(NamedTuple):
    """Z on each lane's working set. Lanes that are taken `together` share one, even those whose set is given as empty.

    A vector of variables is in the order of the working set if `by_position`, and else has them all.
    """

    columns: Columns
    n_rows: int
    together: bool
    threads: Threads

    def combine(self, lanes: Lanes, coef: Floats, by_position: bool) -> Floats:
        """Z·coef, of the shape (lane, output, row)."""
        eta = np.empty((len(coef), lanes.n_outputs, self.n_rows))

        def of_pack(k: int) -> None:
            rows, m, room = (
                eta.reshape(len(coef), -1),
                max(lanes.n_vars.tolist()),
                packs(eta[0].size + BUNDLE),
            )
            products.combine_together(k, self.columns, lanes, coef, rows, by_position, m, room)

        if self.together:
            self.threads.run_packs(of_pack, len(coef))
        else:
            self.threads.run(products.combine, len(coef), self.columns, lanes, coef, eta, by_position)
        return eta

    def correlate(self, lanes: Lanes, r: Floats, out: Floats, by_position: bool) -> None:
        """The transpose of `combine`. It leaves `out` as it is beyond the working sets."""

        def of_pack(k: int) -> None:
            m, packed = max(lanes.n_vars.tolist()), products.as_packs(r, k)
            products.correlate_together(
                0, m, k, self.columns, lanes.var[0], lanes.width, packed, out, by_position, packs(BUNDLE)
            )

        if self.together:
            self.threads.run_packs(of_pack, len(r))
        else:
            self.threads.run(products.correlate_working_set, len(r), self.columns, lanes, r, out, by_position)


class WholeRows(NamedTuple):
    """The same products with a design that is stored by rows, where all variables cost what a few do."""

    design: RowDesign
    threads: Threads

    def combine(self, lanes: Lanes, coef: Floats, by_position: bool) -> Floats:
        assert not by_position
        eta = self.design.combine(coef.reshape(-1, lanes.width), self.threads)
        return eta.reshape(len(coef), lanes.n_outputs, -1)

    def correlate(self, lanes: Lanes, r: Floats, out: Floats, by_position: bool) -> None:
        whole = np.empty(lanes.coef.shape) if by_position else out
        self.design.correlate(r.reshape(-1, self.design.n), whole.reshape(-1, lanes.width), self.threads)
        if by_position:
            out[:] = np.take_along_axis(whole, lanes.var[:, : out.shape[1]], axis=1)
