"""Calibrate a two-qubit gate that over-rotates, from four settings a round.

The device turns the angle of its XX gate 8% further than it is told to, and also suffers decoherence and misreads.
Each round reconstructs the output state with `pinn`, finds the ideal angle that fits it best, and corrects the drive.
"""

import numpy as np

import qcore

OVER_ROTATION = 0.08  # known only to `reconstruct`
WANTED = np.pi / 2


def circuit(angle):
    return qcore.Circuit((2, 2)).add("rxx", 0, 1, angle=angle)


def reconstruct(drive, seed):
    job = {
        "state": {"circuit": circuit(drive * (1 + OVER_ROTATION))},
        "backends": {"qudit": {"depolarising": 0.005, "phase_damping": 0.03, "readout": 0.01}},
        "settings": ["ZZ", "XY", "YX", "XX"],
        "shots": 100_000,
        "mitigate": True,
        "intervals": False,
        "seed": seed,
    }
    [estimate] = qcore.run(job, estimator="pinn")
    return estimate


def angle_of(rho):
    """The angle whose ideal output, cos(θ/2)|00> - i sin(θ/2)|11>, is closest to `rho`."""
    return np.arctan2(2 * rho[0, 3].imag, (rho[0, 0] - rho[3, 3]).real)


def calibrate(rounds=5):
    """Return the over-rotation, as the mean of what the rounds find."""
    found, target = 0.0, qcore.ideal_state(circuit(WANTED))
    print("round  drive   fidelity  severity  over-rotation")
    for count in range(1, rounds + 1):
        drive = WANTED / (1 + found)
        estimate = reconstruct(drive, seed=count)
        found += (angle_of(estimate.rho) / drive - 1 - found) / count
        fidelity, severity = qcore.fidelity(target, estimate.rho), estimate.quantities["severity"].value
        print(f"{count:<5}  {drive:.4f}  {fidelity:<8.4f}  {severity:<8.4f}  {found:.2%}")
    return found


if __name__ == "__main__":
    calibrate()
