# A real device. Run `qhw login` first; a key never goes in this file.
backend: ibm_kingston  # or least_busy
shots: 4096
max_qpu_seconds: 60  # a run whose estimate is higher is refused; a whole live game must fit in it too
