import os
import signal
from pathlib import Path

import numpy as np
import pytest

import qcore

JOB = {"seed": 5, "state": {"name": "w", "size": 3}, "sweep": {"backends.qudit.white_noise": [0, 0.1], "repeats": 4}}


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield local.scheduler_address


def fingerprint(results):
    return [(each.metadata["point"], each.quantities, each.rho.tobytes()) for each in results]


def test_results_are_identical_everywhere(cluster):
    here = fingerprint(qcore.run(JOB))
    assert len({rho for *_, rho in here}) == 8
    assert fingerprint(qcore.run(JOB | {"workers": 2})) == here
    assert fingerprint(qcore.run(JOB, cluster=cluster)) == here


@pytest.mark.parametrize("address", ["nonsense://x", "tcp://127.0.0.1:9"])
def test_a_wrong_cluster_address_is_named_and_nothing_runs(address):
    pytest.importorskip("distributed")
    with pytest.raises(qcore.InputError, match="tcp://HOST:8786"):
        qcore.run(JOB, cluster=address)
    assert not Path("runs").exists()


def mortal(marker):
    """Return a backend that kills its worker once, on the first noisy point."""
    parent = os.getpid()

    class Mortal(qcore.Options):
        noise: float = 0

        @property
        def capabilities(self):
            return qcore.Capabilities(paid=False)

        def run(self, request):
            if self.noise and os.getpid() != parent and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return qcore.open_plugin("backend", "qudit", white_noise=self.noise).run(request)

    qcore.register("backend", "mortal", Mortal)
    return JOB | {"backend": "mortal", "sweep": {"backends.mortal.noise": [0, 0.1], "repeats": 4}}


def test_a_killed_dask_worker_loses_nothing(cluster, tmp_path):
    job = mortal(tmp_path / "killed")
    assert fingerprint(qcore.run(job, cluster=cluster)) == fingerprint(qcore.run(job))
    assert (tmp_path / "killed").exists()


def test_a_killed_local_worker_leaves_a_run_that_resumes(tmp_path):
    job = mortal(tmp_path / "killed")
    with pytest.raises(qcore.QcoreError, match="worker died"):
        qcore.run(job | {"workers": 2}, out="run")
    saved = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*.npz")}
    assert fingerprint(qcore.run(job, out="run")) == fingerprint(qcore.run(job))
    assert saved and saved == {path: path.stat().st_mtime_ns for path in saved}
    assert not Path("run-2").exists()


def test_a_sweep_is_fitted_again_point_by_point(cli):
    results = qcore.run(JOB, out="run")
    refits = cli("fit", "run", "--json").json["results"]
    assert [each["metadata"]["point"] for each in refits] == [each.metadata["point"] for each in results]
    assert np.allclose(refits[-1]["rho"]["real"], results[-1].rho.real)
