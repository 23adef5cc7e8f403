import socket

import cluster
import numpy as np
import psutil
import pytest
from scipy.special import expit

W = np.array([1.0, -1.0, 0.2, 0.3])


@pytest.fixture(scope="module")
def client():
    with cluster.connect(None) as client:
        yield client


def assert_matches_numpy(value, gradient):
    shards = [cluster.load_shard(number) for number in range(cluster.SHARDS)]
    x = np.concatenate([shard.x.numpy() for shard in shards])
    y = np.concatenate([shard.y.numpy() for shard in shards])
    assert value == pytest.approx((np.logaddexp(0, x @ W) - y * (x @ W)).sum(), rel=1e-12)
    np.testing.assert_allclose(gradient, x.T @ (expit(x @ W) - y), rtol=1e-10)


def test_the_sum_over_shards_is_that_of_one_process(client):
    assert_matches_numpy(*cluster.ShardedLoss(client)(W))


def test_chains_are_those_of_one_process(client):
    start = cluster.TRUE_WEIGHTS
    chains = cluster.run_chains(client, start)
    assert len(chains) == cluster.CHAINS
    for seed, chain in enumerate(chains):
        alone = cluster.run_chain(seed, start, cluster.load_shard(0))
        np.testing.assert_allclose(chain.draws, alone.draws, atol=1e-8)


def test_the_script_takes_a_schedulers_address(client, run_example):
    run = run_example("cluster.py", client.scheduler.address)
    assert run.returncode == 0, run.stderr
    assert "Warning" not in run.stderr
    fitted = run.stdout.splitlines()[1].partition("[")[2].rstrip("]").split()
    np.testing.assert_allclose(np.array(fitted, dtype=float), cluster.TRUE_WEIGHTS, atol=0.06)


def test_the_sum_survives_the_death_of_a_worker(client):
    loss = cluster.ShardedLoss(client)
    loss(W)
    first = loss.shards[0]
    victim = client.who_has([first])[first.key][0]
    nanny = next(n for n in client.cluster.workers.values() if n.worker_address == victim)
    psutil.Process(nanny.pid).kill()

    assert_matches_numpy(*loss(W))
    assert victim not in client.nthreads()


def test_the_script_says_when_no_scheduler_answers(run_example, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "0.2s")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = run_example("cluster.py", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert run.returncode == 1
    assert "Give a running scheduler's" in run.stderr
    assert "Traceback" not in run.stderr
