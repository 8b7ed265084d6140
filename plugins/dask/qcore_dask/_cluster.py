"""A Dask cluster as an executor."""

import socket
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
        from distributed.comm import get_address_host_port

        try:
            # A client that fails to connect hangs when Python exits, so knock first.
            socket.create_connection(get_address_host_port(self.address), timeout=10).close()
            client = Client(self.address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            remedy = "Give a running scheduler, as in tcp://HOST:8786."
            raise qcore.InputError(f"No Dask scheduler answers at {self.address!r}: {error}. {remedy}") from None
        with client, client.get_executor(pure=False) as executor:
            yield executor
