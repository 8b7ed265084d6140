"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import qcore


class Cluster(qcore.Options):
    address: str
    """The scheduler, such as "tcp://host:8786". Dask exchanges pickles, so use only one that you trust."""

    @contextmanager
    def open(self) -> Iterator[Executor]:
        from distributed import Client

        try:
            client = Client(self.address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise qcore.InputError(f"No Dask scheduler answers at {self.address!r}: {error}") from None
        with client, client.get_executor(pure=False) as executor:
            yield executor
