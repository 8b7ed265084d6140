import numpy as np
import pytest

import qcore
from qcore import testing

BACKEND = qcore.open_plugin("backend", "noisy", noise=0)
ANSATZ = qcore.open_plugin("ansatz", "ladder", dims=(2, 3))
ESTIMATOR = qcore.open_plugin("estimator", "rhor")
CHECKS = [
    *((BACKEND, check) for check in testing.backend_checks(BACKEND.capabilities)),
    *((ANSATZ, check) for check in testing.ansatz_checks()),
    *((ESTIMATOR, check) for check in testing.estimator_checks(ESTIMATOR)),
]


@pytest.mark.parametrize(("plugin", "check"), CHECKS)
def test_conforms(plugin, check):
    check(plugin)


def test_a_job_with_all_three_parts():
    circuit = ANSATZ.circuit.bind(np.linspace(0, 3, len(ANSATZ.circuit.parameters)))
    job = {"backend": "noisy", "estimator": "rhor", "shots": 10_000, "seed": 0, "state": {"circuit": circuit}}
    [estimate] = qcore.run(job | {"backends": {"noisy": {"noise": 0.3}}})
    assert estimate.quantities["fidelity"].value == pytest.approx(0.7 + 0.3 / 6, abs=0.01)
