# A noiseless simulator.
backend: ideal
shots: 4096
