# A simulator with the noise of a calibration of ibm_kingston. It needs no account.
backend: fake_kingston
shots: 4096
simulator: auto  # or stim, or aer
