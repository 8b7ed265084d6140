"""An ansatz: a circuit with parameters."""

from itertools import pairwise

from pydantic import PositiveInt

import qcore


class Ladder(qcore.Options):
    dims: tuple[int, ...] = (2, 2)
    layers: PositiveInt = 2

    @property
    def circuit(self) -> qcore.Circuit:
        gates: list[qcore.Gate] = []
        for _ in range(self.layers):
            for site, dim in enumerate(self.dims):
                for generator in range(1, dim * dim):
                    gates.append(qcore.Gate(f"gm{generator}", (site,), qcore.Parameter(f"angle{len(gates)}")))
            gates += [qcore.Gate("csum", pair) for pair in pairwise(range(len(self.dims)))]
        return qcore.Circuit(self.dims, tuple(gates))
