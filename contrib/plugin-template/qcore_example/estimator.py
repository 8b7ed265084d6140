"""An estimator: counts in, plain data out. qcore adds fidelity, purity, entropy and their intervals."""

import math

import numpy as np
from pydantic import PositiveInt

import qcore


class RhoR(qcore.Options):
    steps: PositiveInt = 300

    def fit(self, counts: qcore.Counts, context: qcore.Context) -> qcore.Estimate:
        if counts.kind == "poisson":
            raise qcore.InputError("Estimator 'rhor' needs whole bases. For single projectors, use 'mle'.")
        rho = np.eye(math.prod(counts.dims), dtype=complex)
        for _ in range(self.steps):
            gradient = counts.born.adjoint(counts.values / counts.born.probabilities(rho).clip(1e-12))
            rho = gradient @ rho @ gradient
            rho /= np.trace(rho).real
        return qcore.Estimate(arrays={"rho": rho}, metadata={"steps": self.steps})
