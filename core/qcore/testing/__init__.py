"""Conformance checks. Each is a named function that takes the plugin, and fails with what to fix.

@pytest.mark.parametrize("check", qcore.testing.backend_checks(MyBackend().capabilities))
def test_conforms(check):
    check(MyBackend())
"""

from qcore.testing._ansatzes import ansatz_checks
from qcore.testing._backends import backend_checks
from qcore.testing._clouds import cloud_checks
from qcore.testing._common import Check
from qcore.testing._estimators import estimator_checks

__all__ = ["Check", "ansatz_checks", "backend_checks", "cloud_checks", "estimator_checks"]
