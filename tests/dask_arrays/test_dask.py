"""Fits on Dask arrays and on a cluster, against the fit in memory."""

import os
import pickle
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import sparho
from sparho import ElasticNetHO, GroupLassoHO, LassoHO, LogisticRegressionHO, MultiTaskLassoHO
from sparho._dask import storage as dask_storage

# Dask spills at 70% of the limit, and the imports alone take over 300 MB.
MEMORY_LIMIT = 850 * 2**20


def generate_regression(n=503, p=12, n_targets=None):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + np.linspace(0, 2, n)[:, None]  # The chunks have different means.
    Y = X[:, :4] @ rng.standard_normal((4, n_targets or 1)) + rng.standard_normal((n, n_targets or 1)) + 7
    return X, Y if n_targets else Y[:, 0]


def assert_same(model, expected):
    for name in ("alpha_", "coef_", "intercept_", "cv_loss_"):
        actual, wanted = getattr(model, name), getattr(expected, name)
        assert np.shape(actual) == np.shape(wanted)
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6, err_msg=name)


def create_unreadable_array(shape, chunks):
    """An array that fails the test if any of it is computed."""
    return da.zeros(shape, chunks=chunks).map_blocks(lambda _: pytest.fail("read"), meta=np.empty((0, 0)))


@pytest.mark.parametrize(
    ("model", "n_targets"),
    [
        (LassoHO(), None),
        (LassoHO(), 1),
        (LassoHO(), 3),
        (LassoHO(fit_intercept=False, standardize=True, cv=7), None),
        (LassoHO(standardize=True, positive=True, rule="1se", penalty_factor=np.arange(12)), None),
        (LassoHO(alpha_by=np.arange(12) // 4), None),
        (ElasticNetHO(), 2),
        (GroupLassoHO(feature_groups=np.arange(12) // 3), None),
        (MultiTaskLassoHO(), 3),
    ],
)
def test_a_dask_array_gives_the_model_of_the_array_in_memory(model, n_targets):
    X, y = generate_regression(n_targets=n_targets)
    expected = clone(model).fit(X, y)
    fitted = clone(model).fit(X, y).fit(da.from_array(X, (70, 5)), da.from_array(y, 111))
    assert_same(fitted, expected)
    assert vars(expected).keys() - vars(fitted).keys() == {"cv_predictions_"}
    predicted = fitted.predict(da.from_array(X, (70, 5)))
    assert isinstance(predicted, da.Array) and predicted.shape == expected.predict(X).shape
    np.testing.assert_allclose(predicted.compute(), fitted.predict(X))


@pytest.mark.parametrize("unit", [1, 0.3, 1000])
@pytest.mark.parametrize("wrap", [np.asarray, lambda values: da.from_array(values, 200)])
def test_weights_that_empty_chunks_and_a_fold(wrap, unit):
    X, y = generate_regression()
    weights = np.arange(len(y)) % 4 * (np.arange(len(y)) > 150) * unit
    model = LassoHO(standardize=True).fit(da.from_array(X, (50, -1)), wrap(y), wrap(weights))
    assert_same(model, LassoHO(standardize=True).fit(X, y, weights))


@pytest.mark.parametrize(
    "cv",
    [
        KFold(4, shuffle=True, random_state=0),
        GroupKFold(3),
        TimeSeriesSplit(3, gap=5),
        ShuffleSplit(4, random_state=0),
        [(np.r_[:300, :100], np.r_[250:400])],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_other_folds(cv):
    X, y = generate_regression()
    groups = np.arange(len(y)) % 11 if isinstance(cv, GroupKFold) else None
    model = LassoHO(cv=cv).fit(da.from_array(X, (70, -1)), y, groups=groups)
    assert_same(model, LassoHO(cv=cv).fit(X, y, groups=groups))


def test_sparse_empty_and_integer_chunks():
    X, y = generate_regression()
    X = np.rint(X).astype(np.int8)
    chunked = da.from_array(X, ((100, 0, 1, 402), -1))
    assert_same(model := LassoHO().fit(chunked, y), LassoHO().fit(X, y))
    np.testing.assert_allclose(model.predict(chunked).compute(), model.predict(X))
    assert_same(LassoHO().fit(chunked.rechunk({1: 5}).map_blocks(sparse.csr_array), y), LassoHO().fit(X, y))


def test_large_means_and_constant_columns():
    X, y = generate_regression()
    X[:, 5] = 0.1
    expected = LassoHO(standardize=True).fit(X, y)
    X[:, 0] += 1e9
    model = LassoHO(standardize=True).fit(da.from_array(X, (30, -1)), y + 1e9)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(
        model.predict(X) - 1e9, expected.predict(X - 1e9 * (np.arange(12) == 0)), atol=1e-4
    )
    assert model.coef_[5] == 0
    constant = LassoHO().fit(da.from_array(X, (30, -1)), np.full(len(y), 0.1))
    assert not constant.coef_.any() and constant.intercept_ == 0.1


def test_each_chunk_is_read_once_and_nothing_as_long_as_y_is_held():
    n, reads = 2_000_000, []
    X = da.random.default_rng(0).random((n, 2), chunks=(20_000, -1))
    X = X.map_blocks(lambda block: reads.append(len(block)) or block, meta=np.empty((0, 0)))
    LassoHO().fit(*generate_regression())  # Loads the kernels.
    tracemalloc.start()
    with dask.config.set(scheduler="synchronous"):
        model = LassoHO().fit(X, X[:, 0] + X[:, 1] ** 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(reads) == n and peak < 8 * n and len(pickle.dumps(model)) < 10**5


def test_predict_is_lazy_and_checks_its_input():
    model = LassoHO().fit(*generate_regression())
    assert model.predict(create_unreadable_array((90, 12), 10)).shape == (90,)
    with pytest.raises(ValueError, match="X has 5 features"):
        model.predict(create_unreadable_array((90, 5), 10))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(da.full((9, 12), np.nan)).compute()
    with pytest.raises(ValueError, match="masked"):
        model.predict(da.ma.masked_equal(da.ones((9, 12), dtype=np.int8), 1)).compute()


def test_a_target_and_an_offset_of_bytes():
    X, y = generate_regression()
    y, offset = np.uint8(y + 30), np.full(len(y), 40, np.uint8)
    model = LassoHO().fit(da.from_array(X), da.from_array(y), offset=da.from_array(offset))
    assert_same(model, LassoHO().fit(X, y, offset=offset))


def test_a_small_array_is_read_once_for_any_loss():
    (X, y), reads = generate_regression(), []
    chunked = da.from_array(X, (100, 5)).map_blocks(
        lambda block: reads.append(block.size) or block, meta=X[:0]
    )
    assert_same(LogisticRegressionHO().fit(chunked, y > 7), LogisticRegressionHO().fit(X, y > 7))
    assert sum(reads) == X.size


def test_what_cannot_work_is_refused_before_any_data_is_read():
    X, y = create_unreadable_array((900, 3), 100), np.zeros(900)
    for error, message, model, arguments in [
        (ValueError, "y has shape.*lengths differ", LogisticRegressionHO(), (X, y[1:])),
        (ValueError, r"X\.compute_chunk_sizes", LassoHO(), (X[X[:, 0] > 0], y)),
        (ValueError, r"y\.compute_chunk_sizes", LassoHO(), (X, X[:, 0][X[:, 0] > 0])),
        (TypeError, r"X\.to_dask_array\(lengths=True\)", LassoHO(), (dd.from_array(np.ones((900, 3))), y)),
        (TypeError, r"y\.to_dask_array", LassoHO(), (X, dd.from_array(y))),
        (ValueError, "rows and columns", LassoHO(), (X[:, 0], y)),
        (ValueError, "y has shape.*lengths differ", LassoHO(), (X, y[1:])),
        (ValueError, "y is None", LassoHO(), (X, None)),
        (ValueError, "sample_weight has shape", LassoHO(), (X, y, y[1:])),
        (ValueError, "more folds than rows", LassoHO(cv=901), (X, y)),
        (ValueError, "out of range", LassoHO(cv=[([0], [900])]), (X, y)),
        (ValueError, "penalty_factor", LassoHO(penalty_factor=[1.0]), (X, y)),
    ]:
        with pytest.raises(error, match=message):
            model.fit(*arguments)


def test_bad_values_are_located():
    X, y = generate_regression()
    chunked, gap = da.from_array(X, (100, 5)), np.where(np.arange(len(y)) == 203, np.nan, 1.0)
    for message, arguments in [
        ("NaN.* in column 7", (chunked * np.where(np.arange(12) == 7, gap[:, None], 1), y)),
        ("y, in the chunk that starts at row 200, contains NaN.*index 3", (chunked, y * gap)),
        ("sample_weight must not be negative", (chunked, y, -np.ones(len(y)))),
        ("sample_weight is zero", (chunked, y, np.zeros(len(y)))),
        ("no fold of cv", (chunked, y, np.arange(len(y)) < 50)),
    ]:
        with pytest.raises(ValueError, match=message):
            LassoHO().fit(*arguments)


def test_numpy_fits_do_not_import_dask():
    script = (
        "import sys, numpy, sparho; X = numpy.random.default_rng(0).random((30, 3));"
        "sparho.LassoHO().fit(X, X[:, 0]).predict(X); sparho.LassoHO(n_jobs=2).fit(X, X).predict(X);"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


# The tests below share one cluster.


def warm_up():
    for shape in [(40, 150), (503, 12)]:
        LassoHO().fit(*generate_regression(*shape))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    warm_up()  # Fills the cache of kernels, so that no worker compiles.
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import the tests.
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit=MEMORY_LIMIT,
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def get_worker_pids(client):
    return set(client.run(os.getpid).values())


def spy_on_rows(log):
    """Note each time that a worker receives X."""
    from sparho._fitting import many_targets

    def noted(X, *arguments):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return sparho._design.create_design(X, *arguments)

    many_targets.create_design = noted


@contextmanager
def kill_one_worker(tmp_path):
    """Yields a function that ends the first worker to call it, without a word to the scheduler."""
    marker = tmp_path / "killed"

    def die():
        get_worker()  # Raises anywhere else.
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return
        os._exit(1)

    yield die
    assert marker.exists()


@pytest.mark.parametrize("n_targets", [None, 3])
def test_rows_on_a_cluster(client, n_targets):
    X, y = generate_regression(n_targets=n_targets)
    with parallel_config(backend="dask"):
        model = LassoHO().fit(da.from_array(X, (40, -1)), da.from_array(y, 90))
    assert_same(model, LassoHO().fit(X, y))


@pytest.mark.parametrize(("shape", "n_targets"), [((40, 150), 64), ((503, 12), 8)])
def test_targets_on_a_cluster_send_x_to_each_worker_once(client, tmp_path, shape, n_targets):
    X, Y = generate_regression(*shape, n_targets)
    client.run(spy_on_rows, tmp_path / "log")
    with parallel_config(backend="dask"):
        model = LassoHO().fit(X, Y)
    assert_same(model, LassoHO().fit(X, Y))
    received = [int(pid) for pid in (tmp_path / "log").read_text().split()]
    assert received and len(received) == len(set(received)) and set(received) <= get_worker_pids(client)


def test_an_array_several_times_the_memory_limit(client):
    def usage(dask_worker):
        """The most resident memory that the worker's monitor saw, and whether it has spilled to disk."""
        return max(dask_worker.monitor.quantities["memory"]), (
            "disk-write",
            "bytes",
        ) in dask_worker.data.cumulative_metrics

    rng, workers = da.random.default_rng(0), get_worker_pids(client)
    X = rng.random((14_000_000, 32), chunks=(80_000, -1))
    assert X.nbytes > 4 * MEMORY_LIMIT
    model = LassoHO().fit(X, X[:, 0] - 2 * X[:, 1] + rng.random(len(X), chunks=80_000))
    # Independent columns of variance 1/12 are shrunk by 12α, and each estimate has a standard error of 1/√n.
    expected = np.r_[1 - 12 * model.alpha_, -2 + 12 * model.alpha_, np.zeros(30)]
    np.testing.assert_allclose(model.coef_, expected, atol=4 / len(X) ** 0.5)
    np.testing.assert_allclose(model.cv_loss_, 1 / 12, rtol=1e-3)
    assert get_worker_pids(client) == workers
    for peak, spilled in client.run(usage).values():
        assert peak < MEMORY_LIMIT and not spilled


def test_rows_survive_the_death_of_a_worker(client, tmp_path):
    X, y = generate_regression()
    with kill_one_worker(tmp_path) as die:

        def load(block, block_id=None):
            if block_id[0] == 12:
                die()
            return block

        model = LassoHO().fit(da.from_array(X, (20, -1)).map_blocks(load, meta=X[:0]), y)
    assert_same(model, LassoHO().fit(X, y))


@pytest.mark.parametrize(
    ("shape", "chunks"), [((503, 12), (130, -1)), ((60, 150), (-1, 40))], ids=["tall", "wide"]
)
@pytest.mark.usefixtures("interpreted_solver")  # The one that Dask gets.
def test_passes_survive_the_death_of_a_worker(client, tmp_path, monkeypatch, shape, chunks):
    monkeypatch.setattr(dask_storage, "SMALL", 0)
    (X, y), log = generate_regression(*shape), tmp_path / "reads"
    with kill_one_worker(tmp_path) as die:

        def load(block):
            with log.open("a") as file:
                if file.write(".") and file.tell() > 40:
                    die()
            return block

        model = LogisticRegressionHO().fit(da.from_array(X, chunks).map_blocks(load, meta=X[:0]), y > 7)
    assert_same(model, LogisticRegressionHO().fit(X, y > 7))


@pytest.mark.parametrize("column", [0, 20], ids=["first batch", "midway"])
def test_targets_survive_the_death_of_a_worker(client, tmp_path, column):
    X, Y = generate_regression(40, 150, 40)
    with kill_one_worker(tmp_path) as die, parallel_config(backend="dask"):
        here = os.getpid()

        class FatalLoss(sparho.SquaredLoss):
            def encode(self, target, weights):
                if os.getpid() != here and np.array_equal(target, Y[:, column]):
                    die()
                return super().encode(target, weights)

        class Fatal(LassoHO):
            def _create_loss(self):
                return FatalLoss()

        model = Fatal().fit(X, Y)
    assert_same(model, LassoHO().fit(X, Y))
