"""Cirq's simulator without noise, on sites of any dimension."""

import math
from collections.abc import Iterable, Iterator, Sequence

import cirq
import numpy as np

import qcore

MAX_ROWS, MAX_SHOTS = 4096, 10**6  # Cirq holds a row's shots in memory


def measure(request: qcore.Request, states: Iterable[qcore.Complex], qudits: Sequence[cirq.Qid]) -> qcore.Counts:
    """Return Cirq's samples of each row's vector or matrix, of which the first `qudits` are the measured sites."""
    shape, table = cirq.qid_shape(qudits), np.zeros((len(request), math.prod(request.dims)))
    generator = np.random.RandomState(np.random.MT19937(request.seed))
    for row, state in zip(table, states, strict=True):
        if request.shots is None:
            row[:] = (abs(state) ** 2 if state.ndim == 1 else state.diagonal().real).reshape(len(row), -1).sum(1)
            continue
        sample = cirq.sample_state_vector if state.ndim == 1 else cirq.sample_density_matrix
        levels = sample(state, range(len(request.sites)), qid_shape=shape, repetitions=request.shots, seed=generator)
        row[:] = np.bincount(np.ravel_multi_index(levels.T, request.dims), minlength=len(row))
    return request.counts(table)


class Ideal:
    capabilities = qcore.Capabilities(
        paid=False,
        exact=True,
        initial_states=True,
        pinned=True,
        max_dim=qcore.LIMITS["levels of a site"],
        max_rows=MAX_ROWS,
        max_shots=MAX_SHOTS,
    )

    def run(self, request: qcore.Request) -> qcore.Counts:
        circuit = qcore.Circuit(request.circuit.dims) if request.calibration else request.circuit
        order, gates = qcore.light_cone(circuit, request.sites)
        if circuit.initial is not None:
            order += [site for site in range(len(circuit.dims)) if site not in order]
        qcore.check_limit("amplitudes to simulate", math.prod(circuit.dims_of(order)))
        qudits = {site: cirq.LineQid(site, circuit.dims[site]) for site in order}
        return measure(request, _states(request, circuit, gates, qudits), list(qudits.values()))


def _states(
    request: qcore.Request, circuit: qcore.Circuit, gates: list[qcore.Gate], qudits: dict[int, cirq.Qid]
) -> Iterator[qcore.Complex]:
    """Yield each row's state. Neighbouring rows that differ only in their bases share one run of the circuit."""
    initial, order = _initial(circuit, list(qudits)), cirq.QubitOrder.explicit(qudits.values())
    kind = cirq.Simulator if initial.ndim == 1 else cirq.DensityMatrixSimulator
    simulator = kind(dtype=np.complex128, split_untangled_states=False)

    def evolve(state: qcore.Complex, operations: list[cirq.Operation]) -> qcore.Complex:
        result = simulator.simulate(cirq.Circuit(operations), qubit_order=order, initial_state=state)
        return np.asarray(result.final_state_vector if state.ndim == 1 else result.final_density_matrix)

    def operation(matrix: qcore.Complex, *sites: int) -> cirq.Operation:
        return cirq.MatrixGate(matrix, qid_shape=circuit.dims_of(sites), unitary_check=False)(*map(qudits.get, sites))

    def layer(tables: Sequence[qcore.Complex]) -> list[list[cirq.Operation]]:
        return [[operation(each, site) for each in table] for table, site in zip(tables, request.sites, strict=False)]

    def bound(gate: qcore.Gate, values: dict[str, float]) -> cirq.Operation:
        if not isinstance(angle := gate.angle, qcore.Parameter):
            return operation(circuit.unitary(gate), *gate.sites)
        turn = angle.scale * values[angle.name] + angle.offset
        return operation(qcore.rotation_matrix(circuit.matrix(gate), turn), *gate.sites)

    before, after = layer(() if request.calibration else request.preparations), layer(request.rotations)
    fixed = {gate: bound(gate, {}) for gate in gates if not isinstance(gate.angle, qcore.Parameter)}
    latest, state = None, initial
    for inputs, values, bases in zip(request.inputs.tolist(), request.values.tolist(), request.bases, strict=True):
        if latest != (inputs, values):
            named = dict(zip(request.circuit.parameters, values, strict=True))
            body = [fixed[gate] if gate in fixed else bound(gate, named) for gate in gates]
            latest, state = (inputs, values), evolve(initial, [*map(list.__getitem__, before, inputs), *body])
        yield evolve(state, list(map(list.__getitem__, after, bases)))


def _initial(circuit: qcore.Circuit, order: list[int]) -> qcore.Complex:
    if (state := circuit.initial) is None:
        return np.eye(1, math.prod(circuit.dims_of(order)), dtype=complex)[0]
    axes = [side * len(order) + site for side in range(state.ndim) for site in order]
    return np.reshape(state.reshape(circuit.dims * state.ndim).transpose(axes), state.shape)
