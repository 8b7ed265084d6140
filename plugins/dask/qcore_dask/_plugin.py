"""Entry point of qcore-dask."""

import qcore


@qcore.hookimpl
def qcore_executors() -> list[qcore.Spec]:
    return [qcore.Spec("dask", "qcore_dask._cluster:Cluster", "The workers of a Dask cluster.")]
