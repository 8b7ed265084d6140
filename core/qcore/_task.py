"""One backend's share of a job, at one point of its sweep."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from qcore._arrays import Complex
from qcore._context import Context
from qcore._counts import Counts
from qcore._design import DEFAULT_SHOTS, choose_settings, measurement
from qcore._device import Device, configure_wrappers
from qcore._errors import InputError, describe
from qcore._estimate import Estimate
from qcore._fit import Fitter, check_problem
from qcore._job import Job, Keys
from qcore._ledger import Account, Ledger, attempts
from qcore._options import Options, configure
from qcore._protocols import AdaptiveEstimator, ProblemTable
from qcore._run_directory import Record
from qcore._storage import derive_seed, digest

log = logging.getLogger("qcore")


class Quote(NamedTuple):
    """What is still to be bought from one backend. `ceiling` is the most that adaptive estimators may add."""

    backend: str
    paid: bool
    settings: int = 0
    jobs: int = 0
    shots: int = 0
    ceiling: int = 0


@dataclass(frozen=True)
class Task:
    """Validated, and self-contained enough to send to a worker."""

    name: str
    point: Mapping[str, Any]
    backend: str
    options: Options
    wrappers: list[Options]
    fitter: Fitter
    kind: str
    table: ProblemTable
    keys: Keys
    seed: int  # the same for all backends of a point, so that they measure the same settings

    def failed(self, estimator: str, error: Exception) -> Estimate:
        log.debug("%s failed", self.name, exc_info=error)
        return Estimate(status="failed", warnings=(describe(error),), backend=self.backend, estimator=estimator)

    def record(self, counts: Counts | None, target: Complex | None, estimates: list[Estimate]) -> Record:
        point = {"point": self.point} if self.point else {}
        return Record(self.name, counts, target, [each.extended(metadata=point) for each in estimates])


def tasks(job: Job, run_seed: int) -> Iterator[list[Task]]:
    """Yield the tasks of each point."""
    for number, (point, at) in enumerate(job.points()):
        keys, table = at.keys, at.table()
        tables = {name.lower(): values for name, values in keys.estimators.items()}
        estimators = {
            name: tables.get(name.strip().lower(), {}) for name in keys.estimator or [table.default_estimator]
        }
        fitter = Fitter.configured(estimators, keys.analyses, keys.intervals, job.base)
        wrappers = configure_wrappers(keys.wrappers, job.base)
        others = {key: value for key, value in point.items() if key != "seed"}
        seed = derive_seed(run_seed if keys.seed is None else keys.seed, others)
        yield [
            Task(
                (f"points/{number:06}-" if point else "") + _folder_name(backend),
                point,
                backend,
                configure("backend", backend, keys.backend_options(backend), job.base),
                wrappers,
                fitter,
                at.kind,
                table,
                keys,
                seed,
            )
            for backend in at.backends
        ]


def _folder_name(backend: str) -> str:
    simple = re.fullmatch(r"[a-z0-9_]+(:[a-z0-9_][a-z0-9_.]*)?", backend)
    return (
        backend.replace(":", "-")
        if simple
        else f"{re.sub(r'[^a-z0-9]+', '-', backend.lower())[:60]}-{digest(backend)[:6]}"
    )


class Work:
    """A task with its backend open and its measurements planned. Making one spends nothing."""

    def __init__(self, task: Task, backend: Any, account: Account, folder: Path | None) -> None:
        self.task, self._problem = task, task.table.problem()
        self._estimators = {name: options.open() for name, options in task.fitter.estimators.items()}
        for name, estimator in self._estimators.items():
            check_problem(name, estimator, task.kind)

        def device(purpose: str) -> Device:
            seed, records = (
                derive_seed(task.seed, task.backend, purpose),
                folder and folder / task.name / "ledger" / purpose,
            )
            ledger = Ledger(backend, task.backend, account, records, seed, digest(task.options))
            return Device(ledger, [wrapper.open() for wrapper in task.wrappers])

        self.paid: bool = backend.capabilities.paid
        self._adaptive = {
            name: device(name) for name, each in self._estimators.items() if isinstance(each, AdaptiveEstimator)
        }
        if self._adaptive and task.keys.mitigate:
            raise InputError(f"Estimator {next(iter(self._adaptive))!r} cannot use `mitigate`. Leave that key out.")
        self._plan, self.orders = None, []
        if planned := [each for name, each in self._estimators.items() if name not in self._adaptive]:
            settings, shared = choose_settings(task.keys, self._problem.dims, planned, task.seed), device("settings")
            self._plan = measurement(self._problem, settings, task.keys, shared, task.seed)
            self.orders = [shared.ledger.order(request) for request in self._plan.requests]

    def _shots(self, device: Device) -> int | None:
        shots = self.task.keys.shots
        if shots == "exact" and not device.capabilities.exact:
            raise InputError(f"Backend {self.task.backend!r} gives no exact probabilities. Set `shots` to a number.")
        return None if shots == "exact" else shots or (None if device.capabilities.exact else DEFAULT_SHOTS)

    def quote(self) -> Quote:
        ceiling = 0
        for name, device in self._adaptive.items():
            spent = (
                sum(each.shots for each in attempts(device.ledger.folder) if each.state != "failed")
                if device.ledger.folder
                else 0
            )
            ceiling += max(0, self._estimators[name].shot_ceiling(self._problem, self._shots(device)) - spent)
        unsent = [shots for order in self.orders for shots in order.unsent]
        settings = next((len(order.asked) for order in self.orders if not order.asked.calibration), 0)
        return Quote(self.task.backend, self.paid, settings, len(unsent), sum(unsent), ceiling)

    @cached_property
    def target(self) -> Complex | None:
        return self.task.table.target_state()

    def finish(self, context: Context) -> Record:
        """Return the results, once the orders have been waited for. One estimator's failure spares the others."""
        task, counts, estimates = self.task, None, []
        context = replace(context, seed=derive_seed(task.seed, task.backend))
        for name in self._estimators:
            try:
                if name in self._adaptive:
                    estimates.append(self._adapt(name, context))
                elif self._plan:
                    counts = counts or self._plan.finish([order.counts() for order in self.orders])
                    estimates.append(task.fitter.fit(name, counts, self.target, context))
            except Exception as error:
                if isinstance(error, InputError) and not (
                    self.paid or task.point or len(task.keys.backend) > 1 or estimates
                ):
                    raise  # nothing else is at stake, so report it as the mistake in the input that it is
                estimates.append(task.failed(name, error))
        return task.record(counts, self.target, estimates)

    def _adapt(self, name: str, context: Context) -> Estimate:
        device = self._adaptive[name]
        found: Estimate = self._estimators[name].estimate(
            self._problem, device, replace(context, shots=self._shots(device))
        )
        return replace(found, backend=self.task.backend, estimator=name, source=device.capabilities.source)
