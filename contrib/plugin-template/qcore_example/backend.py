"""A backend: capabilities, and one method from a request to counts."""

from typing import Annotated

from pydantic import Field

import qcore


class Noisy(qcore.Options):
    noise: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The share of shots that give a random outcome."""

    @property
    def capabilities(self) -> qcore.Capabilities:
        return qcore.Capabilities(paid=False, noisy=self.noise > 0, exact=True, max_dim=5, max_sites=10)

    def run(self, request: qcore.Request) -> qcore.Counts:
        rows = []
        for circuit in request.circuits():  # send each to your device here
            ideal = qcore.density_matrix(qcore.ideal_state(circuit, request.sites)).diagonal().real
            rows.append((1 - self.noise) * ideal + self.noise / len(ideal))
        return request.sample(rows)  # for measured shots, use request.tally or request.counts
