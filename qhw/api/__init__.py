"""The command line's commands as Python functions.

A game is the path of a game file, of a folder of them or of a `.qasm` file. It may also be a dict with the keys of a
game file, or a Qiskit `QuantumCircuit`.

Every key of a config file may be given as a keyword, such as `backend="fake_kingston"` or `shots=1000`, which overrides
the file. `backend` may also be any Qiskit `BackendV2`.
"""

from qhw.api.banking import bank
from qhw.api.games import backends, check, compile, exact, generate, init
from qhw.api.playing import Game, replay
from qhw.api.results import Certificate, ExactResult, GameResult, ProbeResult, RunResult
from qhw.api.running import certify, collect, estimate, probe, reconcile, run, study, submit
from qhw.api.stored import cancel, compare, delete, export, import_runs, report, runs, show, status
from qhw.api.strategy import match, solve, tournament
from qhw.api.summaries import ComparisonResult, StudyResult
from qhw.app.banking import BankStatement
from qhw.app.strategy import Solution
from qhw.games import Cell, Position, Rules, register
from qhw.live.match import MatchResult, TournamentResult
from qhw.live.view import GameView
from qhw.planning.estimate import Estimate
