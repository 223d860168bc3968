import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import trainer
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import symlogit.distributed
from symlogit.distributed.remote_table import RemoteTable


def rows(name, count=30_000):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(count, 6)) * [1, 10, 1, 1, 0.1, 1] + 3
    X[:, 5] = rng.random(count) < 0.002
    score = (X - X.mean(axis=0)) @ [0.5, -0.03, 0.2, 0, 1, 0.5]
    noisy = score + rng.logistic(size=count)
    y = {
        "logistic": np.where(noisy > 0, "yes", "no"),
        "poisson": rng.poisson(np.exp(score)),
        "gaussian": noisy,
    }.get(name, np.digitize(noisy, [-1, 1]))
    order = np.argsort(y, kind="stable")  # so that most blocks lack a class
    return X[order], y[order]


@pytest.mark.parametrize("name", ["logistic", "softmax", "ordinal", "poisson", "gaussian"])
@pytest.mark.parametrize("options", [{"covariance": "robust"}, {"l1": 5.0, "l2": 1.0}])
def test_it_equals_the_local_fit(name, options):
    X, y = rows(name)
    weights = np.where(np.arange(len(y)) < 4000, 0, 1 + np.arange(len(y)) % 3)
    options = options | {"sample_weight": weights, "weight_type": "frequency", "tol": 1e-12}
    remote = symlogit.distributed.fit(name, da.from_array(X, chunks=(4000, 4)), y, **options)
    local = trainer(name).fit(X, y, **options)
    assert_allclose(remote.parameters, local.parameters, atol=2e-5)
    if local.cov is not None:
        assert_allclose(remote.se, local.se, rtol=1e-4)


def test_bad_data_is_named():
    X, y = rows("logistic")
    with pytest.raises(ValueError, match="separated"):
        symlogit.distributed.fit("logistic", da.from_array(X, chunks=8000), X[:, 0] > 3)
    X[9000, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN at row 1000, column 2 \(counting from row 8000\)"):
        symlogit.distributed.fit("logistic", da.from_array(X, chunks=8000), y)


def test_only_a_bounded_sample_travels(monkeypatch):
    X, y = rows("logistic", 400_000)
    gather, sizes = RemoteTable._gathered, []

    def counted(table, draw):
        sample = gather(table, draw)
        sizes.append(sample.X.size)
        return sample

    monkeypatch.setattr(RemoteTable, "_gathered", counted)
    monkeypatch.setattr(symlogit.model("logistic").compile(), "MAX_SAMPLE_VALUES", 20_000)
    remote = symlogit.distributed.fit("logistic", da.from_array(X, chunks=(50_000, 6)), y)
    assert 0 < max(sizes) <= 4 * 20_000
    assert remote.loglik == pytest.approx(trainer("logistic").fit(X, y).loglik, rel=1e-10)


def test_a_small_sample_of_many_blocks_stays_small(monkeypatch):
    X, y = rows("logistic", 600)
    of, tables = RemoteTable.from_blocks, []

    def kept(*arguments):
        tables.append(of(*arguments))
        return tables[-1]

    monkeypatch.setattr(RemoteTable, "from_blocks", kept)
    symlogit.distributed.fit("logistic", da.from_array(X, chunks=(20, 6)), y, l2=1.0)
    sample = tables[0].uniform_sample(10)
    assert sample.count == 10
    assert sample.total_weight == pytest.approx(600)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_survives_a_lost_worker():
    rng = da.random.default_rng(0)
    X = rng.normal(size=(40_000, 5), chunks=(5000, 5))
    y = X[:, 0] + rng.logistic(size=40_000, chunks=5000) > 0
    local, killed = trainer("logistic").fit(X.compute(), y.compute()), []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):

        def kill(fit):
            if not killed:
                killed.append(fit.n_iter)
                cluster.workers[0].process.process._process.kill()

        remote = symlogit.distributed.fit("logistic", X, y, callback=kill, tol=1e-13)
    assert killed[0] < remote.n_iter
    assert_allclose(remote.parameters, local.parameters, atol=1e-5)


def make_frame():
    X, codes = rows("ordinal", 600)
    labels = pd.Categorical.from_codes(codes, ["low", "mid", "high"], ordered=True)
    return pd.DataFrame(X[:, :3], columns=["a", "b", "c"]), pd.Series(labels)


@pytest.mark.parametrize("partition_count", [None, 3, 4], ids=["local-y", "same", "different"])
def test_a_data_frame_keeps_its_names_and_the_order_of_its_categories(partition_count):
    X, y = make_frame()
    remote_y = dd.from_pandas(y, npartitions=partition_count) if partition_count else y
    fit = symlogit.distributed.fit("ordinal", dd.from_pandas(X, npartitions=3), remote_y)
    assert fit.classes.tolist() == ["low", "mid", "high"]
    expected = trainer("ordinal").fit(X, y).predict_proba(X)
    assert_allclose(fit.predict_proba(X[["c", "a", "b"]]), expected, atol=1e-6)


def test_columns_of_a_shuffled_data_frame_stay_paired():
    X, codes = rows("ordinal", 2000)
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(y=codes, key=np.arange(2000) % 97)
    keys = dd.from_pandas(pd.DataFrame({"key": np.arange(97)}), npartitions=2)
    merged = dd.from_pandas(frame, npartitions=4).merge(keys, on="key", broadcast=False)
    fit = symlogit.distributed.fit("ordinal", merged[["a", "b"]], merged.y)
    assert_allclose(fit.coef, trainer("ordinal").fit(X[:, :2], codes).coef, atol=1e-6)


def test_bad_frames_and_options_get_the_errors_of_a_local_fit():
    X, y = make_frame()
    frame = dd.from_pandas(X, npartitions=3)
    with pytest.raises(ValueError, match="index of y differs"):
        symlogit.distributed.fit("ordinal", frame, y[::-1])
    with pytest.raises(ValueError, match="column 'b' of X has type category"):
        symlogit.distributed.fit("ordinal", dd.from_pandas(X.assign(b=y), npartitions=3), y)
    with pytest.raises(TypeError, match="firth"):
        symlogit.distributed.fit("ordinal", frame, y, firth=True)
    with pytest.raises(ValueError, match="no rows"):
        symlogit.distributed.fit("logistic", da.zeros((0, 2)), np.zeros(0))


def test_a_scalar_offset_and_sampling_weights_match_the_local_fit():
    X, y = rows("gaussian", 600)
    weights = np.where(np.arange(600) < 400, 2.0, 0.5)  # only the last block is not integer
    options = {"offset": 0.5, "clusters": None, "sample_weight": weights, "l2": 30.0}
    options["covariance"] = "observed"
    remote = symlogit.distributed.fit("gaussian", da.from_array(X, chunks=(200, 6)), y, **options)
    local = trainer("gaussian").fit(X, y, **options)
    assert_allclose(remote.parameters, local.parameters, atol=1e-8)
    assert_allclose(remote.se, local.se, rtol=1e-6)
