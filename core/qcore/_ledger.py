"""The one place that splits requests into jobs, submits, retries, polls and counts shots.

Whatever could cost money is on disk before it is sent, and counts are on disk before anything reads them. Asking a
ledger for the same requests again therefore replays them, and buys only what is missing.
"""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qcore._arrays import Indices
from qcore._context import progress
from qcore._counts import Counts, compact
from qcore._errors import BackendError, InputError, JobFailedError, TransientError
from qcore._protocols import Capabilities, CloudBackend, CompilingBackend
from qcore._request import Request
from qcore._storage import Archive, derive_seed, digest, plain, write_archive, write_json

_RETRIES = 8
_LONGEST_PAUSE = 15  # seconds between polls


@dataclass
class Account:
    """What the ledgers of a run share: its id, the shots spent, and the keys of the queued jobs by backend."""

    run: str
    spent: int = 0
    max_shots: int | None = None
    queued: dict[str, set[str]] = field(default_factory=dict)

    def check(self, shots: int) -> None:
        if shots and self.max_shots is not None and self.spent + shots > self.max_shots:
            raise InputError(
                f"The run needs {shots:,} shots after the {self.spent:,} already taken, but max_shots is "
                f"{self.max_shots:,}. Raise max_shots, or take fewer shots."
            )


@dataclass
class Attempt:
    """One job, as it is written down. `state` goes from "sending" through "queued" to "done" or "failed"."""

    key: str
    backend: str
    paid: bool
    shots: int
    seed: int
    sent: float
    state: str = "sending"
    job: str | None = None


def attempts(folder: Path) -> Iterator[Attempt]:
    """Yield every job that was written down under `folder`."""
    return (Attempt(**json.loads(path.read_bytes())) for path in folder.glob("**/job-*.json"))


class Ledger:
    """The requests of one task to one backend. Without a `folder` nothing is written."""

    def __init__(
        self, backend: Any, name: str, account: Account, folder: Path | None, seed: int, setup: str = ""
    ) -> None:
        self.backend, self.name, self.account, self.folder, self.seed = backend, name, account, folder, seed
        self.setup = setup  # a hash of the backend's options
        self.capabilities: Capabilities = backend.capabilities
        self.cloud = isinstance(backend, CloudBackend)
        self.queued = account.queued.setdefault(name, set())
        self.programs: dict[str, Mapping[str, Any]] = {}
        self._compiles = isinstance(backend, CompilingBackend)
        self._latest: tuple[Any, Mapping[str, Any]] = (None, {})
        self._orders = 0

    def order(self, request: Request) -> "Order":
        """Look up or plan the next request. Nothing is sent or written until the order advances."""
        self._orders += 1
        return Order(self, request, self._orders - 1)

    def compiled(self, request: Request) -> Request:
        """Return the request with its program, which is made once for each circuit and kept for resumes."""
        if not self._compiles:
            return request
        subject = (request.circuit, request.sites, bool(request.preparations))
        if self._latest[0] != subject:
            name = f"program-{digest(subject, self.setup)[:12]}.json"
            if name not in self.programs:
                stored = self.read(name) or self.backend.compile(replace(request, seed=self.seed))
                self.programs[name] = plain(stored)
            self._latest = (subject, self.programs[name])
        return replace(request, program=self._latest[1])

    def read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes()) if self.holds(name) and self.folder else None

    def holds(self, name: str) -> bool:
        return self.folder is not None and (self.folder / name).exists()

    def write(self, name: str, data: Any, arrays: Mapping[str, Any] | None = None) -> None:
        if self.folder and arrays is None:
            write_json(self.folder / name, data, sync=self.capabilities.paid)
        elif self.folder and arrays is not None:
            write_archive(self.folder / name, data, arrays, sync=self.capabilities.paid)


def _split(request: Request, limits: Capabilities) -> Iterator[tuple[int, int, int]]:
    """Yield the first row, the end row and the shots of each job."""
    shots = request.shots or 0
    parts = math.ceil(shots / min(limits.max_shots or shots, limits.max_total_shots or shots, shots)) if shots else 0
    for part in range(parts):
        share = shots // parts + (part < shots % parts)
        step = min(limits.max_rows or len(request), (limits.max_total_shots or share * len(request)) // share)
        yield from ((start, min(start + step, len(request)), share) for start in range(0, len(request), step))


class Order:
    """One request on its way through a backend."""

    def __init__(self, ledger: Ledger, request: Request, number: int) -> None:
        self.ledger, self.asked, self.number = ledger, request, number
        self.values = np.zeros((len(request), math.prod(request.dims)))
        self.provenance: dict[str, Any] = {}
        self.error: Exception | None = None
        self._recorded = False
        self._name = f"request-{number:04}.npz"
        self._split = list(_split(request, ledger.capabilities))
        # A request that bought nothing binds no one, and may change with the job.
        if ledger.folder and ledger.holds(self._name) and any(ledger.folder.glob(f"job-{number:04}-*.json")):
            header = Archive(ledger.folder / self._name).header
            if header["digest"] != self._digest():
                raise InputError(
                    f"The unfinished run in {ledger.folder} asked {ledger.name} for other measurements or with other "
                    "options. Put the job back as it was to resume it, or give --out to start a new run."
                )
            self._split, self._recorded = header["chunks"], True
        self.chunks = [
            _Chunk(self, k, np.arange(start, end), shots) for k, (start, end, shots) in enumerate(self._split)
        ]

    def _digest(self) -> str:
        return digest(self.asked, self.ledger.setup)

    @cached_property
    def request(self) -> Request:
        return self.ledger.compiled(self.asked)

    @property
    def waiting(self) -> list["_Chunk"]:
        """The jobs that can still make progress."""
        return [chunk for chunk in self.chunks if chunk.rows.size and not chunk.stopped]

    @property
    def unsent(self) -> list[int]:
        """The shots of each job that is still to be bought."""
        return [len(chunk.rows) * chunk.shots for chunk in self.waiting if chunk.attempt is None]

    def refresh(self) -> None:
        """Ask after the jobs of an earlier process, so that those that failed meanwhile count as still to buy."""
        for chunk in self.waiting:
            if chunk.attempt and chunk.attempt.job:
                chunk.advance(collect=True)
                self.error, chunk.stopped = None, False

    def record(self) -> None:
        """Write down the request, before its first job."""
        if not self._recorded and self.ledger.folder:
            request = self.request
            for name in self.ledger.programs.keys() - {path.name for path in self.ledger.folder.glob("program-*")}:
                self.ledger.write(name, self.ledger.programs[name])
            header = {name: getattr(request, name) for name in ("sites", "shots", "calibration")}
            circuit = f"circuit-{digest(request.circuit)[:12]}.json"
            if not self.ledger.holds(circuit):
                self.ledger.write(circuit, request.circuit)
            arrays = {name: getattr(request, name) for name in ("bases", "values", "inputs")}
            for name in ("rotations", "preparations"):
                arrays |= {f"{name}/{site}": table for site, table in enumerate(getattr(request, name))}
            self.ledger.write(
                self._name, header | {"circuit": circuit, "digest": self._digest(), "chunks": self._split}, arrays
            )
            self._recorded = True

    def counts(self) -> Counts:
        """Return the answer of an order that has nothing waiting, or raise what stopped it."""
        if self.error:
            raise self.error
        origin = {"backend": self.ledger.name, "source": self.ledger.capabilities.source}
        origin |= {"layout": self.request.program["layout"]} if "layout" in self.request.program else {}
        if self.asked.shots is None:  # free and repeatable, so it is not recorded
            answer = _checked(self.ledger.backend.run(self.request), self.request, self.ledger.name)
            return replace(answer, provenance={**answer.provenance, **origin})
        return self.request.counts(self.values, **self.provenance | origin)


def _checked(counts: Counts, request: Request, name: str) -> Counts:
    if not isinstance(counts, Counts) or counts.values.shape != (len(request), math.prod(request.dims)):
        raise BackendError(f"Backend {name!r} did not answer every row. It must return `request.counts(...)`.")
    return counts


class _Chunk:
    """Rows that fit one job. Rows that fail are bought again by a later process, and never by this one."""

    def __init__(self, order: Order, number: int, rows: Indices, shots: int) -> None:
        self.order, self.ledger, self.number, self.rows, self.shots = order, order.ledger, number, rows, shots
        self.attempt: Attempt | None = None
        self.stopped = False
        self._tries = self._errors = 0
        self._not_before = 0.0
        while stored := self.ledger.read(f"{self._stem}.json"):
            attempt = Attempt(**stored)
            if self.ledger.folder and self.ledger.holds(f"{self._stem}.npz"):
                file = Archive(self.ledger.folder / f"{self._stem}.npz")
                self._add(file["values"], file.header["provenance"], attempt.job)
                if attempt.state != "done":
                    self.ledger.write(f"{self._stem}.json", replace(attempt, state="done"))
            elif self.ledger.cloud and attempt.state != "failed":
                self.attempt = attempt
                self.ledger.queued.add(attempt.key)
                break
            self._tries += 1

    @property
    def _stem(self) -> str:
        return f"job-{self.order.number:04}-{self.number:03}-{self._tries}"

    @property
    def _seed(self) -> int:
        return derive_seed(self.ledger.seed, self.order.number, self.number)

    def _request(self) -> Request:
        whole = self.order.request
        return replace(
            whole if len(self.rows) == len(whole) else whole.take(self.rows), shots=self.shots, seed=self._seed
        )

    def advance(self, *, collect: bool) -> None:
        """Take one step without waiting. A failure stops this job, and is kept for `Order.counts` to raise."""
        if time.monotonic() < self._not_before:
            return
        try:
            if self.attempt and self.attempt.job and collect:
                self._collect(self.attempt, self.attempt.job)
            elif self.attempt and not self.attempt.job:
                self._recover(self.attempt)
            elif not self.attempt and self.order.error:
                self.stopped = True  # whatever stopped the other job would likely waste this one
            elif not self.attempt and (self.ledger.cloud or collect):
                self._start()
        except Exception as error:
            self._errors += 1
            if isinstance(error, TransientError) and self.ledger.cloud and self._errors <= _RETRIES:
                self._not_before = time.monotonic() + 0.1 * 2**self._errors
            else:
                self.order.error, self.stopped = self.order.error or error, True
                self.ledger.queued.discard(self.attempt.key if self.attempt else "")

    def _start(self) -> None:
        ledger, cost = self.ledger, len(self.rows) * self.shots
        if len(ledger.queued) >= (ledger.capabilities.max_pending or math.inf):
            return
        request = self._request()
        ledger.account.check(cost)
        self.order.record()
        key = digest(ledger.account.run, ledger.seed, self._stem)
        attempt = Attempt(key, ledger.name, ledger.capabilities.paid, cost, request.seed, time.time())
        if ledger.cloud or attempt.paid:
            ledger.write(f"{self._stem}.json", attempt)
        ledger.account.spent += cost
        self.attempt = attempt
        if ledger.cloud:
            self._submit(attempt, request, first=True)
        else:
            self._finish(attempt, _checked(ledger.backend.run(request), request, ledger.name))

    def _submit(self, attempt: Attempt, request: Request, *, first: bool = False) -> None:
        self.ledger.queued.add(attempt.key)
        try:
            job = self.ledger.backend.submit(request, attempt.key)
        except (BackendError, InputError) as error:
            if first and not isinstance(error, TransientError):  # refused outright, so nothing was bought
                self.ledger.account.spent -= attempt.shots
                if self.ledger.folder:
                    (self.ledger.folder / f"{self._stem}.json").unlink()
            raise
        self._enqueue(attempt, job)

    def _enqueue(self, attempt: Attempt, job: str) -> None:
        self.attempt, self._errors = replace(attempt, state="queued", job=job), 0
        self.ledger.write(f"{self._stem}.json", self.attempt)

    def _recover(self, attempt: Attempt) -> None:
        """The service may or may not have the job, so look for it before sending it again."""
        settled = time.time() >= attempt.sent + self.ledger.capabilities.visible_after
        if job := self.ledger.backend.find(attempt.key):
            self._enqueue(attempt, job)
        elif settled:
            self.attempt = replace(attempt, sent=time.time())
            self.ledger.write(f"{self._stem}.json", self.attempt)
            self._submit(self.attempt, self._request())

    def _collect(self, attempt: Attempt, job: str) -> None:
        request = self._request()
        try:
            counts = self.ledger.backend.collect(job, request)
        except JobFailedError:
            self._close(attempt, "failed")
            raise
        self._errors = 0
        if counts is not None:
            self._finish(attempt, _checked(counts, request, self.ledger.name))

    def _finish(self, attempt: Attempt, counts: Counts) -> None:
        if self.ledger.folder:
            self.ledger.write(
                f"{self._stem}.npz", {"provenance": counts.provenance}, {"values": compact(counts.values)}
            )
        self._close(attempt, "done")
        self._add(counts.values, counts.provenance, attempt.job)
        if self.rows.size:
            raise JobFailedError(f"{self.rows.size} setting(s) of job {attempt.job or attempt.key} came back empty.")

    def _close(self, attempt: Attempt, state: str) -> None:
        self.ledger.write(f"{self._stem}.json", replace(attempt, state=state))
        self.ledger.queued.discard(attempt.key)
        self.attempt, self._tries = None, self._tries + 1

    def _add(self, values: Any, provenance: Mapping[str, Any], job: str | None) -> None:
        self.order.values[self.rows] += values
        self.order.provenance |= {**provenance, "jobs": [*self.order.provenance.get("jobs", ()), *filter(None, [job])]}
        self.rows = self.rows[~values.any(1)]


def wait(orders: Sequence[Order]) -> None:
    """Advance orders until none can. Every cloud gets its jobs before anything is run or polled."""
    chunks = [chunk for order in orders for chunk in order.waiting]
    for chunk in chunks:
        chunk.advance(collect=False)
    pause = 0.02
    with progress("Measuring", len(chunks)) as finished:
        while chunks:
            for chunk in chunks:
                if not chunk.stopped:
                    chunk.advance(collect=True)
                finished(chunk.stopped or not chunk.rows.size)
            left = [chunk for chunk in chunks if chunk.rows.size and not chunk.stopped]
            if len(left) == len(chunks):
                time.sleep(pause)
                pause = min(1.5 * pause, _LONGEST_PAUSE)
            chunks = left
