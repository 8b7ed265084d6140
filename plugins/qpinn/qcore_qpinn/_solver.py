"""The stages of a solve: train the angles, fit what is unknown, train the networks, check the result."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from qcore_qpinn._check import Checked, checked, inspect
from qcore_qpinn._constants import Fit, edges_for, refine, sketch
from qcore_qpinn._errors import SolveError
from qcore_qpinn._loss import Loss
from qcore_qpinn._march import March
from qcore_qpinn._model import COUPLINGS, Model
from qcore_qpinn._network import Network
from qcore_qpinn._options import Options
from qcore_qpinn._qnodes import QNodes
from qcore_qpinn._scales import expected_sizes, first_width
from qcore_qpinn._system import Points, System
from qcore_qpinn._table import Ode
from qcore_qpinn._training import train

_PER_WINDOW = (8, 3, 20)  # known points in each window of a sketch, in the order tried


class Solver:
    """Trains a model of one system. Only `_train_angles` uses the backend."""

    covariance: np.ndarray  # of the reading of <O> that the networks were trained on

    def __init__(
        self, problem: Ode, nodes: QNodes, options: Options, rng: np.random.Generator, record: Callable[[float], None]
    ) -> None:
        system, _, points = problem
        self._system, self._points, self._nodes, self._options, self._rng = system, points, nodes, options, rng
        self._free = np.isnan(system.initial)
        self._few_points = points and points.thinned(512)  # enough for the loss; the final fit uses them all
        self._record = record

    def solve(self) -> Checked:
        """Return the trained model, with the system's unknowns filled in, or raise `SolveError`."""
        model = self._train_angles()
        if self._options.single_network:
            return checked(*self._single_network(model))
        system, tolerance = self._system, self._options.tolerance
        march = March(model, self._rng, self._record, tolerance, self._options.max_windows)
        if self._points and (self._free.any() or system.constants.size):
            system = self._fit_unknowns(march, self._points)
        solved = checked(march(system), system)
        if solved.relative_error > 1e4 * tolerance:
            # The equation amplifies errors, or regrows from values that were too small to follow closely.
            careful = replace(march, tolerance=max(tolerance / 100, 1e-12), floor=1e-30)
            with suppress(SolveError):  # the first result then stands, to be judged by its error
                solved = checked(careful(system), system)
        return solved

    def _train_angles(self) -> Model:
        """Train angles and weights together on a first model, then fix the angles and read <O> precisely."""
        nodes, options, model = self._nodes, self._options, None
        for _ in range(0 if options.coupling == "none" else options.angle_steps):
            observable, by_angles = nodes.linearised()
            model = replace(model, observable=observable) if model else self._first_model(observable)
            loss = Loss(model, self._system, points=self._few_points, by_angles=by_angles)
            found = train(loss, self._record, steps=2, deep=options.single_network)
            model = replace(model, weights=found.weights)
            if not nodes.move(loss.angle_changes(found.shared), observable, by_angles):
                break
        observable, self.covariance = nodes.read()
        if np.any(observable[0] ** 2 <= 25 * self.covariance[:, 0, 0] + 1e-6) and COUPLINGS[options.coupling][0]:
            raise SolveError("<O> cannot be told from zero on this backend. Use fewer qubits or layers.")
        return replace(model, observable=observable) if model else self._first_model(observable)

    def _first_model(self, observable: np.ndarray) -> Model:
        """Return an untrained model: of all the points if there are any, and otherwise of the first window."""
        system, options, empty = self._system, self._options, np.zeros(0)
        network = Network(options.hidden, len(system.names))
        model = Model(network, options.coupling, system.span, observable, empty, empty, empty)
        edges = np.array(system.span)
        if self._few_points:
            edges = edges if options.single_network else edges_for(system, self._few_points, _PER_WINDOW[0])
            return sketch(model, system, self._few_points, edges, self._rng)
        if not options.single_network:
            edges[1] = edges[0] + first_width(system)
        return model.restarted(edges, system.initial[None], expected_sizes(system, *edges)[None], self._rng)

    def _fit_unknowns(self, march: March, points: Points) -> System:
        """Find the unknowns roughly with the three-part loss, which tolerates poor guesses, and then exactly."""
        fits, failure = [], None
        for per_window in _PER_WINDOW:
            edges = edges_for(self._system, points, per_window)
            system = self._follow(sketch(march.model, self._system, points, edges, self._rng), (10, 1, 0.1, 0.01))[1]
            system = replace(system, span=(edges[0], edges[-1]))
            try:
                fits.append(Fit.of(march(system), system, self._free, points))
            except SolveError as error:
                failure = error
            if fits and fits[-1].loss < 0.01:
                break
        if not fits:
            raise SolveError(f"No values of the unknowns were found that fit the points. {failure}")
        return replace(refine(min(fits, key=lambda fit: fit.loss), points, march).system, span=self._system.span)

    def _follow(self, model: Model, trusts: tuple[float, ...]) -> tuple[Model, System]:
        """Train on the three-part loss, weighting the points by each trust in turn."""
        system, deep = self._system, self._options.single_network
        for trust in trusts:
            loss = Loss(model, system, points=self._few_points, trust=trust)
            found = train(
                loss, self._record, steps=1000 if deep else 50, deep=deep, patience=30 if deep else 3, gain=1.05
            )
            model, system = replace(model, weights=found.weights), found.system
        start = model.at(model.edges[:1])[0][0]
        return model, replace(system, initial=np.where(self._free, start, system.initial))

    def _single_network(self, model: Model) -> tuple[Model, System]:
        """Train all layers of one network. Without points to guide it, the equation is imposed on a growing window."""
        for reach in () if self._points else np.linspace(0.1, 0.9, 9):
            loss = Loss(model, self._system, reach=reach)
            found = train(loss, self._record, steps=60, goal=1e-7, deep=True, patience=20, gain=1.1)
            model = replace(model, weights=found.weights)
        model, system = self._follow(model, (1, 0.03) if self._points else (1,))
        if np.any(model.scales > 1000 * inspect(model, system)[1]):
            raise SolveError("The variables' sizes cannot be foreseen for one network. Leave single_network off.")
        return model, system
