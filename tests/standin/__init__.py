"""A stand-in for IBM's quantum service on loopback, for the real, unpatched client.

Replies are modelled on what qiskit-ibm-runtime 0.52 reads, limits on IBM's docs, and bills on published records of
real jobs. They are not recordings of IBM, and the error texts are invented. Not modelled: calibrated gate noise,
dead couplers, twirling and the error of a short rest. It shares no code with qhw.
"""

from tests.standin.service import CRN, PAID_CRN, TOKEN, StandIn

__all__ = ["CRN", "PAID_CRN", "TOKEN", "StandIn"]
