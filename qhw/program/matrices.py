"""One-qubit gates as matrices, without the second that importing Qiskit takes."""

import cmath
from math import cos, pi, sin

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.complex128]

_EULER_ANGLES = {
    "h": (pi / 2, 0.0, pi),
    "x": (pi, 0.0, pi),
    "z": (0.0, 0.0, pi),
    "sdg": (0.0, 0.0, -pi / 2),
    "sx": (pi / 2, -pi / 2, pi / 2),
    "sxdg": (pi / 2, pi / 2, -pi / 2),
}


def matrix(gate: str, angles: tuple[float, ...]) -> Matrix:
    """The gate's unitary, up to a phase."""
    match gate:
        case "rz" | "u1":
            theta, phi, lam = 0.0, 0.0, angles[0]
        case "ry":
            theta, phi, lam = angles[0], 0.0, 0.0
        case "u2":
            theta, phi, lam = pi / 2, angles[0], angles[1]
        case _:
            theta, phi, lam = angles or _EULER_ANGLES[gate]
    c, s = cos(theta / 2), sin(theta / 2)
    return np.array([[c, -cmath.exp(1j * lam) * s], [cmath.exp(1j * phi) * s, cmath.exp(1j * (phi + lam)) * c]])
