"""The Born layer: it turns counts into candidate states and the evidence for each, and has nothing to learn.

One candidate is free. The others are states of rank 1 to 4 that have gone through a channel with fitted rates of
damping, dephasing, depolarising and white noise. Where one of those explains the counts, it does so with about 2D
parameters for each rank in place of D², and it predicts small eigenvalues that the shots could never resolve.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from qcore_pinn._decoherence import decohere
from qcore_pinn._descent import minimise
from qcore_pinn._likelihood import Observed

RANKS = 4
_FREE_STEPS, _STRUCTURED_STEPS = 2000, 60


class Evidence(NamedTuple):
    """What the network sees. Matrices are in the eigenbasis of the free fit, so it cannot memorise a state."""

    shots: Tensor  # (batch,)
    coverage: Tensor  # (batch,)
    basis: Tensor  # (batch, D, D): the free fit's eigenvectors, as columns, largest eigenvalue first
    spectrum: Tensor  # (batch, D)
    pressure: Tensor  # (batch, D): the divergence's slope along each eigenvalue
    misfit: Tensor  # (batch, 1 + RANKS): nats of log-likelihood behind the best candidate; the free one is first
    roots: Tensor  # (batch, RANKS, D, D): square roots of the structured candidates
    traits: Tensor  # (batch, RANKS, 6): four rates, the loss of fidelity that they cause, and the last rank's weight


class _Candidate(NamedTuple):
    value: Tensor
    root: Tensor
    traits: Tensor


def weigh(observed: Observed, slack: float = 1.0) -> Evidence:
    """Fit every candidate to a batch of counts. `slack` scales the log-likelihood that a fit may leave ungained."""
    born, size = observed.born, math.prod(observed.born.dims)
    rho, least = _free_fit(observed, size, slack)
    gradient = born.operator(observed.divergence(born.coordinates(rho))[1])
    # At the optimum the gradient commutes with the state, and orders the eigenvectors whose eigenvalue is zero.
    basis = torch.linalg.eigh(rho - 0.1 * gradient).eigenvectors.flip(-1)
    spectrum, pressure = ((basis.conj() * (matrix @ basis)).sum(1).real for matrix in (rho, gradient))
    spectrum = spectrum.clamp(min=0)

    candidates = [_structured_fit(observed, basis, spectrum, least, 1, slack)]
    active = torch.arange(len(rho))
    for rank in range(2, RANKS + 1):
        candidate = _Candidate(*(each.clone() for each in candidates[-1]))
        if len(active) and rank <= size:
            found = _structured_fit(observed.take(active), basis[active], spectrum[active], least[active], rank, slack)
            gain = (candidate.value[active] - found.value) * observed.shots[active]
            for whole, part in zip(candidate, found, strict=True):
                whole[active] = part
            active = active[gain > 2 * (size - rank)]  # what one more rank gains by fitting shot noise
        candidates.append(candidate)

    values, roots, traits = (torch.stack(each, 1) for each in zip(*candidates, strict=True))
    values = torch.cat([least[:, None], values], 1)
    misfit = (values - values.amin(1, keepdim=True)) * observed.shots[:, None]
    parts = observed.shots, observed.coverage(), basis, spectrum, pressure, misfit, roots, traits
    return Evidence(*(each.to(torch.complex64 if each.is_complex() else torch.float32) for each in parts))


def square_root(rho: Tensor) -> Tensor:
    """Return the positive square roots of a batch of states."""
    values, vectors = torch.linalg.eigh(rho)
    root: Tensor = (vectors * values.clamp(min=0).sqrt()[:, None]) @ vectors.mH
    return root


def _free_fit(observed: Observed, size: int, slack: float) -> tuple[Tensor, Tensor]:
    """Return the likeliest states AA†, from the maximally mixed one, and their divergences."""
    born = observed.born

    def evaluate(part: Observed, point: Tensor) -> tuple[Tensor, Tensor]:
        factor = _factor(point, size)
        value, slope = part.divergence(born.coordinates(factor @ factor.mH))
        return value, _point(born.operator(2 * slope) @ factor)

    start = torch.eye(size, dtype=observed.shots.dtype.to_complex()).expand(len(observed.shots), -1, -1) / size**0.5
    point, value = minimise(observed, evaluate, _point(start), tolerance=0.025 * size * slack, steps=_FREE_STEPS)
    factor = _factor(point / point.norm(dim=1, keepdim=True), size)
    return factor @ factor.mH, value


def _structured_fit(
    observed: Observed, basis: Tensor, spectrum: Tensor, least: Tensor, rank: int, slack: float
) -> _Candidate:
    """Fit a decohered state of low rank, starting from the free fit. A point holds the factor and four amplitudes."""
    born, size, sites = observed.born, spectrum.shape[1], len(observed.born.dims)
    stretch = 4 / sites  # gives the amplitudes the same curvature as the factor

    def rates_of(amplitudes: Tensor) -> Tensor:
        odds = stretch * amplitudes**2
        return odds / (1 + odds)

    def noisy(clean: Tensor, rates: Tensor) -> Tensor:
        kept = torch.cat([torch.ones_like(rates[:, 3:]), (1 - rates[:, 3:]).expand(-1, size**2 - 1)], 1)
        return decohere(born, clean, rates[:, None, :3]) * kept

    def evaluate(part: Observed, point: Tensor) -> tuple[Tensor, Tensor]:
        factor = _factor(point[:, :-4], size)
        clean, amplitudes = born.coordinates(factor @ factor.mH).requires_grad_(), point[:, -4:].requires_grad_()
        with torch.enable_grad():
            state = noisy(clean, rates_of(amplitudes))
        value, slope = part.divergence(state.detach())
        along_state, along_amplitudes = torch.autograd.grad(state, (clean, amplitudes), slope)
        return value, torch.cat([_point(born.operator(2 * along_state) @ factor), along_amplitudes], 1)

    tail = spectrum[:, rank:].sum(1, keepdim=True) + 0.1 * observed.shots[:, None] ** -0.5
    shares = torch.tensor([0.5 / sites, 0.7 / sites, 0.2 / sites, 0.15])
    weights = spectrum[:, None, :rank] + 1e-6
    factor = basis[..., :rank] * (weights / weights.sum(-1, keepdim=True)).sqrt()
    start = torch.cat([_point(factor), (tail * shares / stretch).sqrt()], 1)
    rival = least + size**2 / observed.shots
    point, value = minimise(
        observed, evaluate, start, tolerance=0.05 * size**0.5 * slack, steps=_STRUCTURED_STEPS, rival=rival
    )

    factor, rates = _factor(point[:, :-4] / point[:, :-4].norm(dim=1, keepdim=True), size), rates_of(point[:, -4:])
    clean = born.coordinates(factor @ factor.mH)
    state = noisy(clean, rates)
    harm = 1 - (clean * state).sum(1, keepdim=True) / (clean * clean).sum(1, keepdim=True)
    weakest = torch.linalg.eigvalsh(factor.mH @ factor)[:, :1]
    return _Candidate(value, square_root(basis.mH @ born.operator(state) @ basis), torch.cat([rates, harm, weakest], 1))


def _factor(point: Tensor, size: int) -> Tensor:
    return torch.view_as_complex(point.reshape(len(point), size, -1, 2))


def _point(factor: Tensor) -> Tensor:
    return torch.view_as_real(factor).flatten(1)
