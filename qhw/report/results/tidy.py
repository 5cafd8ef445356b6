"""A run as one tidy table, which `export` writes and `to_pandas` returns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from statistics import fmean
from typing import Any

import numpy as np

from qhw._util.advice import option
from qhw._util.intervals import Chance, wilson
from qhw._util.text import one_of, printable
from qhw.analysis import ideal
from qhw.analysis.certificates import failing_shots
from qhw.analysis.reconcile import Tally, judge_shots
from qhw.analysis.sources import RunShots, validate_not_banked
from qhw.analysis.summary import select_games
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.probing.choosing import with_best_copies
from qhw.program.bits import ones, to_words
from qhw.program.witnesses import Witness
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.columns import TidyRow, fact_columns, identity_columns
from qhw.report.results.copies import Copy
from qhw.report.results.judged import JudgedGame, JudgedRun
from qhw.report.results.judging import run_result
from qhw.report.results.probes import JudgedProbe, figure_rows
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_KINDS = {
    "play": ("game", "board", "shot", "repeat", "copy"),
    "certify": ("game", "state", "shot", "copy"),
    "probe": ("figure",),
}
_GAME_COLUMNS = ("source", "state", "shots", "checks", "steered", "impossible", "kept")
_FROM_SHOTS = ("shot", "repeat")  # a result does not hold these, so they are read from the store


def table_rows(plan: Plan, store: Store, watcher: Watcher, *, per: str) -> Iterator[TidyRow]:
    """A stored run's rows: one for each game, board, shot or repeat; or for `certify`, each game, state or shot."""
    _validate_per(plan, per)
    plan = with_best_copies(plan, store)
    if plan.purpose == "probe":
        return iter(rows_at_hand(plan, run_result(plan, store, watcher), per=per))
    if per not in _FROM_SHOTS:
        return _result_rows(plan, run_result(plan, store, watcher).games, per)
    if per == "repeat":
        return _repeat_rows(plan, store)
    return _witness_shot_rows(plan, store) if plan.purpose == "certify" else _shot_rows(plan, store, watcher)


def rows_at_hand(plan: Plan, result: JudgedRun[Any], *, per: str) -> list[TidyRow]:
    """The rows of a result that is already judged, or predicted."""
    _validate_per(plan, per)
    if isinstance(result, JudgedProbe):
        return list(figure_rows(result))
    is_predicted = result.origin == "predicted"
    if per not in _FROM_SHOTS:
        rows = _result_rows(plan, result.games, per)
        return [row | {"origin": "predicted"} if is_predicted and row["origin"] != "computed" else row for row in rows]
    if is_predicted:
        raise InputError(f"a prediction's shots are not stored, so it has no row for each {per}")
    with Store() as store:
        store.plan(plan.run)  # which refuses a run that is in another store
        return list(table_rows(plan, store, Watcher(), per=per))


def board_columns(plan: Plan) -> list[str]:
    """The header of the table of boards, which a run that kept no shot still has."""
    own = dict.fromkeys(("board", "count", "filtered", "kept", "exact"))
    return list(_framed(plan, 0, own, fact_columns(plan, 0)))


def board_rows(game: JudgedGame, *, mitigate: bool) -> Iterator[TidyRow]:
    """A row for each board that came up or could have."""
    if game.boards is None or game.filtered.boards is None:
        raise InputError(f"{printable(game.name)} has too many boards to list; use {option('per', 'shot')}")
    if not game.shots:
        return
    exact = ideal.exact_of(game._program).boards
    mitigated = game.mitigated.boards if game.mitigated else None
    for board in {**game.boards, **(exact or {}), **(mitigated or {})}:
        row = {
            "board": board,
            "count": game.boards.get(board, 0),
            "filtered": game.filtered.boards.get(board, 0),
            "kept": game.kept,
            "exact": float(exact.get(board, 0)) if exact else None,
        }
        if mitigate:
            row["mitigated"] = mitigated.get(board, 0.0) if mitigated else None
        yield row


def state_rows(certificate: CertifiedGame) -> Iterator[TidyRow]:
    for state in certificate.states:
        yield {
            "move": state.move,
            "closing": state.closing,
            "branch": state.branch,
            "squares": " ".join(map(str, state.squares)),
            "size": len(state.squares),
            "shots": state.shots,
            "fidelity": state.fidelity.value,
            "fidelity_low": state.fidelity.low,
            "chsh": state.chsh.value if state.chsh else None,
            "chsh_low": state.chsh.low if state.chsh else None,
            "certified": state.certified,
        }


def _validate_per(plan: Plan, per: str) -> None:
    validate_not_banked(plan)
    kinds = _KINDS[plan.purpose]
    if per == "copy" and not plan.has_copies:
        raise InputError(f"{option('per')}: run {plan.run} has no copies")
    if per not in kinds and per != "game":  # which is the default, and so also gives a probe's figures
        raise InputError(f"{option('per')}: run {plan.run} has a row for each {one_of(kinds)}, not for each {per}")


def _framed(plan: Plan, game: int, own: TidyRow, facts: TidyRow) -> TidyRow:
    """A table's own columns, after those that name the game and before the facts of its run."""
    return identity_columns(plan, game) | own | facts


def _result_rows(plan: Plan, games: Sequence[Any], per: str) -> Iterator[TidyRow]:
    verdicts = _verdicts(plan)
    for index, game in enumerate(games):
        facts = fact_columns(plan, index, calibrated=game.calibrated)
        rows: Iterable[TidyRow]
        if per == "board":
            rows = board_rows(game, mitigate=plan.config.mitigate)
        elif per == "copy":
            rows = (_copy_row(rank, copy, verdicts) for rank, copy in enumerate(game.copies, 1))
        elif per == "state":
            rows = state_rows(game)
        else:
            facts["move_list"] = "; ".join(plan.programs[index].game.moves)
            is_certificate = isinstance(game, CertifiedGame)
            rows = [_certificate_row(plan, game) if is_certificate else _game_row(plan, index, game, verdicts)]
        yield from (_framed(plan, index, row, facts) for row in rows)


def _verdicts(plan: Plan) -> dict[str, str]:
    """The column of each verdict of the run's rules. One that is named like another column gets a prefix."""
    rule_sets = (rules_named(plan.programs[index].game.rules) for index in select_games(plan, None))
    columns = {verdict: verdict.replace(" ", "_") for rules in rule_sets if rules.sides for verdict in rules.verdicts}
    taken = {*board_columns(plan), *_GAME_COLUMNS, "computed", "repeat"}
    return {verdict: f"verdict_{column}" if column in taken else column for verdict, column in columns.items()}


def _game_row(plan: Plan, index: int, game: JudgedGame, verdicts: Mapping[str, str]) -> TidyRow:
    row: TidyRow = {"label": plan.config.label, "history": plan.config.history}
    row |= {key: getattr(game, key) for key in _GAME_COLUMNS}
    row |= {"fault_chance": plan.fault_chance(index) if not game.computed else None, "computed": game.computed}
    row["ideal_is_sampled"] = game.ideal_is_sampled
    for verdict, column in verdicts.items():
        row[column] = game.verdicts.get(verdict, 0)
        row[f"{column}_filtered"] = game.filtered.verdicts.get(verdict, 0)
        row[f"{column}_ideal"] = game.ideal_chance(verdict)
    row["ideal_shots"] = game.ideal_shots
    if plan.config.mitigate:
        row |= _mitigated_columns(game, verdicts)
    return row | impossible_columns(game.impossible_share)


def _copy_row(rank: int, copy: Copy, verdicts: Mapping[str, str]) -> TidyRow:
    row = {"copy": rank, **copy.to_json()}
    row |= {key: " ".join(map(str, row[key])) or None for key in ("qubits", "suspects")}
    unused = ("boards", "verdicts", *(("impossible", "kept") if copy.verdicts is None else ("least_fidelity",)))
    counts = {} if copy.verdicts is None else {column: copy.verdicts.get(name, 0) for name, column in verdicts.items()}
    return {key: value for key, value in row.items() if key not in unused} | counts


def impossible_columns(share: Chance | None) -> TidyRow:
    ends = {"impossible_share": "value", "impossible_low": "low", "impossible_high": "high"}
    return {column: getattr(share, end, None) for column, end in ends.items()}


def _mitigated_columns(game: JudgedGame, verdicts: Mapping[str, str]) -> TidyRow:
    row: TidyRow = {"mitigated_from": game.mitigated.source if game.mitigated else None}
    for verdict, column in verdicts.items():
        chance = None
        if game.mitigated and game.mitigated.verdicts:
            chance = game.mitigated.verdicts.get(verdict, Chance(0.0, 0.0, 0.0))
        for suffix, end in ("", "value"), ("_low", "low"), ("_high", "high"):
            row[f"{column}_mitigated{suffix}"] = getattr(chance, end, None)
    return row


def _certificate_row(plan: Plan, game: CertifiedGame) -> TidyRow:
    passed = [state for state in game.states if state.certified]
    return {
        "label": plan.config.label,
        **{key: getattr(game, key) for key in ("source", "state", "shots", "certified", "reason")},
        "states": len(game.states),
        "states_certified": len(passed),
        "largest_certified": max((len(state.squares) for state in passed), default=0),
        "fidelity": fmean(state.fidelity.value for state in game.states) if game.states else None,
        "least_fidelity": min((state.fidelity.value for state in game.states), default=None),
        "least_fidelity_low": min((state.fidelity.low for state in game.states), default=None),
    }


def _repeat_rows(plan: Plan, store: Store) -> Iterator[TidyRow]:
    source, ledger, verdicts = RunShots(plan, store), Ledger.of(store, plan), _verdicts(plan)
    for index, program in enumerate(plan.programs):
        facts = fact_columns(plan, index, calibrated=source.calibrated(index))
        checks = max(part.checks for part in program.parts)
        tally = Tally.of(program, source.observed(index), history=plan.config.history)
        for repeat, sums in tally.repeats.items():
            shots, impossible = sums["shots"], sums["impossible"]
            row: TidyRow = {"repeat": repeat + 1, "shots": shots, "checks": checks}
            row |= {"impossible": impossible, "kept": sums["kept"]}
            for verdict, column in verdicts.items():
                row |= {column: sums[verdict], f"{column}_filtered": sums[f"filtered {verdict}"]}
            row |= impossible_columns(Chance(impossible / shots, *wilson(impossible, shots)) if checks else None)
            jobs = (ledger.jobs[source.jobs[index, slot.part, repeat]] for slot in plan.slots_by_game[index])
            starts = [job.primary.started for job in jobs if job.primary and job.primary.started]
            yield _framed(plan, index, row, facts | {"time": min(starts, default=plan.created)})


def _shot_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[TidyRow]:
    source = RunShots(plan, store)
    for index in select_games(plan, None):
        program, numbers = plan.programs[index], count(1)
        identity, rules = identity_columns(plan, index), rules_named(program.game.rules)
        for shots in source.observed(index):
            facts = fact_columns(plan, index, calibrated=source.calibrated(index), part=shots.part)
            _, _, possible, kept, judgement = judge_shots(program, shots, history=plan.config.history)
            digits = shots.raw.astype(np.uint8) + ord("0")
            assumed = list(ones(program.parts[shots.part].assumed))  # bits that were never measured
            digits[:, assumed] = ord("x")
            columns = digits[:, ::-1], possible.tolist(), kept.tolist(), judgement.boards, judgement.verdicts
            for raw, is_possible, is_kept, board, verdict in zip(*columns, strict=True):
                yield {
                    **identity,
                    "repeat": shots.repeat + 1,
                    "circuit": shots.part + 1,
                    "shot": next(numbers),
                    "raw": "0b" + raw.tobytes().decode(),
                    "impossible": not is_possible,
                    "kept": is_kept,
                    "board": board.decode() if is_kept else None,
                    "verdict": rules.verdicts[verdict] if is_kept and rules.sides else None,
                    **facts,
                }
        watcher.progress("exporting", index + 1, len(plan.programs))


def _witness_shot_rows(plan: Plan, store: Store) -> Iterator[TidyRow]:
    source = RunShots(plan, store)
    for index, program in enumerate(plan.programs):
        numbers = count(1)
        for part, repeat, raw in source.observed(index) if program.parts else ():
            witness = Witness.of(program.parts[part])
            facts = fact_columns(plan, index, calibrated=source.calibrated(index), part=part)
            about = identity_columns(plan, index) | {"repeat": repeat + 1, "circuit": part + 1}
            about |= {"tested": ", ".join(witness.wires), "basis": witness.basis}
            for word, failed in zip(to_words(raw), failing_shots(witness, raw).tolist(), strict=True):
                yield about | {"shot": next(numbers), "raw": f"0b{word:0{raw.shape[1]}b}", "failed": failed} | facts
