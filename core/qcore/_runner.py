"""Runs a job: plan everything, ask, submit everything, then collect, fit and compare."""

import logging
import secrets
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from qcore._context import Context, progress
from qcore._errors import BackendError, InputError
from qcore._estimate import Estimate
from qcore._fit import Fitter
from qcore._job import Job
from qcore._ledger import Account, attempts, wait
from qcore._options import open_plugin
from qcore._run_directory import Record, Run
from qcore._storage import digest
from qcore._task import Quote, Task, Work, tasks

log = logging.getLogger("qcore")
JobSource = str | Path | Mapping[str, Any]
Names = str | Sequence[str] | None


def run(
    job: JobSource,
    *,
    backend: Names = None,
    estimator: Names = None,
    out: str | Path | None = None,
    confirm: bool | Callable[[list[Quote]], bool] = False,
    cluster: str | None = None,
) -> list[Estimate]:
    """Run a job, given as a TOML file or a dict, and return one estimate for each point, backend and estimator.

    out: the run directory; by default runs/NAME beside the job file. A dict is saved only if it has `out`, a sweep or
        a paid backend. An unfinished run there is resumed, and anything else is left alone.
    confirm: consent to spend on paid backends, or a function that gives it on seeing the quotes.
    cluster: the address of a Dask scheduler, for independent tasks.
    """
    runner = _Runner(Job.load(job, backend=backend, estimator=estimator), out)
    with ExitStack() as stack:
        stack.enter_context(runner.guarded())
        quotes = runner.prepare()
        if (paid := [each for each in quotes if each.paid and each.shots + each.ceiling]) and not (
            confirm(quotes) if callable(confirm) else confirm
        ):
            costs = ", ".join(f"{each.shots + each.ceiling:,} shots on {each.backend}" for each in paid)
            raise InputError(f"Nothing was submitted. To buy {costs}, pass --yes, or confirm=True in Python.")
        context = Context()
        if cluster:
            context = Context(executor=stack.enter_context(open_plugin("executor", "dask", address=cluster)))
        elif (workers := runner.job.keys.workers) > 1:
            context = Context(executor=stack.enter_context(open_plugin("executor", "processes", workers=workers)))
        return runner.execute(context)


def quote(
    job: JobSource, *, backend: Names = None, estimator: Names = None, out: str | Path | None = None
) -> list[Quote]:
    """Return what `run` would take from each backend. Nothing is submitted."""
    runner = _Runner(Job.load(job, backend=backend, estimator=estimator), out)
    quotes = runner.prepare(refresh=False)
    for _, error in runner.unreachable.values():
        raise error
    return quotes


class _Runner:
    def __init__(self, job: Job, out: str | Path | None) -> None:
        self.job = job
        self.works: dict[str, Work] = {}
        self.unreachable: dict[str, tuple[Task, BackendError]] = {}
        self._backends: dict[str, Any] = {}
        self._seed = secrets.randbits(31)
        self._single = None if job.axes else list(tasks(job, self._seed))
        self.run: Run | None = None
        if out or job.name or job.axes or any(self._may_cost(task) for [*point] in self._points() for task in point):
            self.run = Run.find(Path(out).absolute() if out else job.base / "runs" / Path(job.name or "job").stem, job)
            self._seed = self.run.info["seed"]
            self._single = self._single if job.axes or job.keys.seed is not None else list(tasks(job, self._seed))
        self.account = Account(self.run.info["id"] if self.run else secrets.token_hex(16), max_shots=job.keys.max_shots)

    def _points(self) -> Iterator[list[Task]]:
        return iter(self._single) if self._single else tasks(self.job, self._seed)

    def _open(self, task: Task) -> Any:
        """Return the task's backend, or why it is out of reach. Only the last options of each are kept open."""
        setup = digest(task.options)
        if self._backends.get(task.backend, (None,))[0] != setup:
            try:
                backend = task.options.open()
                backend.capabilities  # noqa: B018 - a cloud may have to ask its service
            except BackendError as error:
                backend = error
            self._backends[task.backend] = (setup, backend)
        return self._backends[task.backend][1]

    def _may_cost(self, task: Task) -> bool:
        return isinstance(backend := self._open(task), BackendError) or backend.capabilities.paid

    def _for_workers(self, task: Task) -> bool:
        return bool(task.point) and task.name not in self.works and task.name not in self.unreachable

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Hold the run, and say what is left of it if it is cut short."""
        try:
            if self.run and self.run.exists:
                self.run.lock()
                log.info("Resuming the unfinished run in %s", self.run.path)
            yield
        except KeyboardInterrupt:
            self._say_unfinished()
            raise
        finally:
            if self.run:
                self.run.unlock()

    def prepare(self, *, refresh: bool = True) -> list[Quote]:
        """Validate and compile every task, and return what they would buy."""
        folder, quotes = self.run and self.run.path, dict[str, Quote]()
        self.account.spent = sum(attempt.shots for attempt in attempts(folder)) if folder else 0
        for task in (task for point in self._points() for task in point):
            try:
                if isinstance(backend := self._open(task), BackendError):
                    raise backend
                work = Work(task, backend, self.account, folder)
                if work.paid or not task.point:
                    work.target  # noqa: B018 - a mistake in it must show before a shot is spent
                    for order in work.orders:
                        order.request  # noqa: B018 - and so must a circuit that does not compile
                        if refresh:
                            order.refresh()
                    self.works[task.name] = work
            except BackendError as error:
                self.unreachable[task.name] = (task, error)
                continue
            new, old = work.quote(), quotes.get(task.backend, Quote(task.backend, False))
            if self.run and self._for_workers(task) and self.run.holds(task.name):
                self.account.spent += new.shots + new.ceiling
            else:
                quotes[task.backend] = Quote(task.backend, new.paid, *map(sum, zip(old[2:], new[2:], strict=True)))
        self.account.check(sum(each.shots + each.ceiling for each in quotes.values()))
        return list(quotes.values())

    def execute(self, context: Context) -> list[Estimate]:
        if self.run:
            self.run.lock()
            self.run.write_info()
        wait([order for work in self.works.values() for order in work.orders])
        records = {
            name: task.record(None, None, [task.failed(each, error) for each in task.fitter.estimators])
            for name, (task, error) in self.unreachable.items()
        }
        for name, work in self.works.items():
            records[name] = work.finish(context)
        if self.run and self.job.axes:
            self._sweep(self.run, context)
        results = [each for point in self._points() for each in self._conclude(point, records, context)]
        if self.run:
            self.run.write_table(results, [".".join(path) for path in self.job.axes])
            self.run.write_info(finished=all(each.status == "ok" for each in results) and not self._queued())
            self._say_unfinished() if not self.run.info["finished"] else log.info("Saved in %s", self.run.path)
        return results

    def _sweep(self, run: Run, context: Context) -> None:
        free = (
            task for point in self._points() for task in point if self._for_workers(task) and not run.holds(task.name)
        )
        with progress("Sweeping", len(self.job) * len(self.job.backends)) as finished:
            for record in context.map(_perform, free):
                run.save(record)
                finished(1)

    def _conclude(self, point: list[Task], fresh: dict[str, Record], context: Context) -> list[Estimate]:
        """Compare the backends of one point and save it. A sweep's arrays stay on disk."""
        if self.run and len(point) == 1 and point[0].name not in fresh:
            return self.run.estimates(point[0].name)
        records = [
            fresh.pop(task.name) if task.name in fresh or not self.run else self.run.record(task.name) for task in point
        ]
        records = compared(records, point[0].fitter, replace(context, seed=point[0].seed))
        for record in records if self.run else ():
            self.run.save(record)
        if self.run and self.job.axes:
            return [each for record in records for each in self.run.estimates(record.name)]
        return [each for record in records for each in record.estimates]

    def _queued(self) -> list[str]:
        found = attempts(self.run.path) if self.run else ()
        return [f"{each.job} on {each.backend}" for each in found if each.state == "queued"]

    def _say_unfinished(self) -> None:
        if self.run and self.run.exists:
            log.warning("The run in %s is unfinished. Run the same job again to resume it.", self.run.path)
            if queued := self._queued():
                log.warning(
                    "Still queued: %s. To cancel: qcore cancel %s", ", ".join(queued), shlex.quote(str(self.run.path))
                )


def compared(records: Sequence[Record], fitter: Fitter, context: Context) -> list[Record]:
    """Return the records of one point, with each estimator's results compared across them."""
    records = [record._replace(estimates=list(record.estimates)) for record in records]
    for k in range(len(fitter.estimators)):
        usable = [(r, r.counts) for r in records if r.counts is not None and r.estimates[k].status == "ok"]
        results = fitter.compare([counts for _, counts in usable], [r.estimates[k] for r, _ in usable], context)
        for (record, _), estimate in zip(usable, results, strict=True):
            record.estimates[k] = estimate
    return records


def _perform(task: Task) -> Record:
    """Do a free task from start to end, writing nothing. One thread gives the same bits on every worker."""
    backend = task.options.open()
    if backend.capabilities.paid:
        raise InputError(f"Backend {task.backend!r} is paid where the worker runs, so the worker will not use it.")
    with threadpool_limits(1):
        work = Work(task, backend, Account(secrets.token_hex(16)), None)
        wait(work.orders)
        return work.finish(Context())
