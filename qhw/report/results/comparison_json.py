"""The numbers of a comparison as JSON. The keys are public, so they are spelt out here, apart from the fields."""

from typing import Any

from qhw._util.intervals import Chance
from qhw.analysis.blame import Blame, MoveBlame, QubitBias, Suspect
from qhw.analysis.game_comparison import ComparedShare, Fit, GameComparison, MoveError
from qhw.analysis.pooling import BatchSummary
from qhw.analysis.readout import QubitReadout, ReadoutComparison, ReadoutGap
from qhw.analysis.rest import RestCheck, StartTest
from qhw.analysis.run_comparison import RoundErrors, SharedGame
from qhw.analysis.sources import PredictionSize
from qhw.analysis.statistics import Distance
from qhw.report.results.notes import TEST_NAMES

_KEYS: dict[type, str] = {
    BatchSummary: "games missing unchecked impossible noise_ratio verdicts distances fit_to_exact fit_to_prediction "
    "cut_predictions",
    Blame: "suspects avoid_qubits unchecked_qubits moves kinds_of_move leans",
    Distance: "total_variation fidelity perfect_total_variation perfect_fidelity",
    GameComparison: "name rules content shots kept checks computed exact_is_sampled ideal_shots impossible verdicts "
    "distances fit_to_exact fit_to_prediction along_moves qubits tests_coherence boards",
    QubitBias: "qubit observed predicted sigma significant",
    MoveBlame: "game move text observed predicted excess shots",
    MoveError: "move observed predicted",
    PredictionSize: "shots wanted",
    ComparedShare: "exact predicted observed filtered mitigated",
    ReadoutGap: "observed from_published from_measured explained",
    QubitReadout: "qubit gate measured published shots",
    ReadoutComparison: "qubits gap",
    RestCheck: "rep_delay_us worse tests",
    StartTest: "method exposed control p_value",
    Chance: "value low high",
    SharedGame: "names impossible total_variation qubits p_value",
    Suspect: "qubits excess sigma significant",
}
_FIELD_OF_KEY = {"leans": "biases"}  # where the two differ


def encode(value: Any) -> Any:
    """Turn a result of the analysis into plain dicts and lists, with floats rounded to six significant digits."""
    if isinstance(value, Fit):
        return {"p_value": encode(value.p_value), "worst": TEST_NAMES[value.worst], "rejected": value.rejected}
    if isinstance(value, RoundErrors):
        figures = {key: encode(getattr(value, key)) for key in ("first_tested", "p_value", "rises", "borne")}
        if value.p_value is None:  # untested, which must not read as passed
            figures |= {"rises": None, "borne": None}
        return {"impossible": encode(value.impossible), **figures}
    if type(value) in _KEYS:
        return {key: encode(getattr(value, _FIELD_OF_KEY.get(key, key))) for key in _KEYS[type(value)].split()}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.6g}")
    return value
