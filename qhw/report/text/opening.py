"""The plain sentences that open a page: who probably wins, how often the device erred, and which qubits stand out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qhw._util.advice import option
from qhw._util.text import counted, one_of, percent
from qhw.analysis.game_comparison import ComparedShare, GameComparison
from qhw.games import rules_named
from qhw.games.compiled import UNFINISHED
from qhw.games.labels import player_of, resigned_of, winner_by_resignation
from qhw.planning.plan import Plan
from qhw.program.parts import Game
from qhw.report.results.comparison import RunReport
from qhw.report.text.errors import qubit_names
from qhw.report.text.phrases import LONGEST_BOARD

TOO_CLOSE, UNKNOWN = "too close to call", "unknown"
# For a verdict that is no win: how it is listed, and what is said if it is the likeliest, or likelier than not.
_NO_SIDES = "no verdict"
_NO_WINNER = {
    "draw": ("a draw", "A draw is the likeliest outcome", "The game is {}a draw"),
    UNFINISHED: ("no winner yet", "The likeliest outcome is that nobody has won yet", "The game is {}not over yet"),
}


class Opening(NamedTuple):
    headline: str
    sentences: list[str]


def run_opening(run: RunReport) -> Opening:
    """What a reader should learn first of a run."""
    if len(run.games) == 1:
        headline, sentences = _result_opening(run, 0)
    else:
        headline, sentences = _winners_sentence(run), [_batch_errors(run)]
    sentences += _qubit_sentences(run)
    if not is_own_prediction(run.plan):
        sentences.append(run.sentence)
    return Opening(headline, sentences)


def game_opening(run: RunReport, index: int) -> Opening:
    """What a reader should learn first of one game of a batch."""
    game = run.games[index]
    headline, sentences = _result_opening(run, index)
    sentences += _qubit_sentences(run, among=game.qubits)
    if not game.computed and not game.tests_coherence:
        sentences.append("A classical device, with no coherence at all, would give the same shots for this game.")
    return Opening(headline, sentences)


def _result_opening(run: RunReport, index: int) -> Opening:
    game, written = run.games[index], run.summaries[index].program.game
    errors = _game_errors(run.plan, game)
    if winner := _winner_by_resignation(written):
        headline = f"{_capital(resigned_of(written)[-1])} resigned, so {_capital(winner)} wins."
        return Opening(headline, ["The rest of this page judges the board as it then stood.", errors])
    return Opening(_winner_sentence(game, written), [*verdict_notes(run, index), errors])


def _winner_by_resignation(game: Game) -> str | None:
    if not resigned_of(game):
        return None
    rules = rules_named(game.rules)
    return winner_by_resignation(rules.sides_at(rules.start_with(game.settings)), game)


def is_own_prediction(plan: Plan) -> bool:
    """Whether the shots were drawn from the calibration that predicts them, so that agreement is no finding."""
    is_ours = plan.origin == "simulated" and not plan.provider  # a user's own simulator has its own noise
    return is_ours and plan.device is not None and plan.config.noise_scale == 1


def likeliest_verdict(game: GameComparison) -> str:
    """The commonest verdict, or `TOO_CLOSE` if its interval overlaps the next one's, or `UNKNOWN`."""
    ranked = _rank_verdicts(game)
    if not ranked:
        return UNKNOWN if rules_named(game.rules).sides else _NO_SIDES
    if len(ranked) > 1:
        first, second = (game.verdicts[name] for name in ranked[:2])
        if first.observed and second.observed:
            is_close = first.observed.low <= second.observed.high
        else:
            is_close = first.exact == second.exact
        if is_close:
            return TOO_CLOSE
    return ranked[0]


def _rank_verdicts(game: GameComparison) -> list[str]:
    shares = {name: _share(row) for name, row in game.verdicts.items() if row.observed or game.computed}
    return sorted(shares, key=shares.__getitem__, reverse=True)


def _share(row: ComparedShare) -> float:
    return row.observed.value if row.observed else row.exact or 0


def _winner_sentence(game: GameComparison, written: Game) -> str:
    verdict = likeliest_verdict(game)
    if verdict == _NO_SIDES:
        return _board_sentence(game)
    if not _rank_verdicts(game):
        return "No shot was kept, so this run cannot say who wins."
    if verdict == TOO_CLOSE:
        shares = {player_of(name, written): _share(game.verdicts[name]) for name in _rank_verdicts(game)}
        leaders = [f"{name} {percent(share)}" for name, share in shares.items() if share >= max(shares.values()) / 4]
        return f"This game is too close to call: {one_of(leaders, 'and')}."
    row = game.verdicts[verdict]
    is_certain = _share(row) == row.exact == 1 and not game.exact_is_sampled
    claim = _claim(game, verdict, written, is_certain=is_certain)
    if game.computed or is_certain:
        return f"{claim}."
    sentence = f"{claim}: {percent(_share(row))} of the shots end that way"
    if row.exact is not None:
        about = "about " if game.exact_is_sampled else ""
        sentence += f", against {about}{percent(row.exact)} on a perfect device"
    ideal = max(game.verdicts, key=lambda name: game.verdicts[name].exact or 0)
    if not game.exact_is_sampled and (game.verdicts[ideal].exact or 0) > (row.exact or 0):
        sentence += f", where the likeliest verdict is {ideal}"
    return f"{sentence}."


def _board_sentence(game: GameComparison) -> str:
    if not game.boards:
        return "The circuit gave too many different boards to list."
    board, row = max(game.boards.items(), key=lambda item: _share(item[1]))
    ideal = "" if row.exact is None else f", against {percent(row.exact)} on a perfect device"
    named = f"is {board}:" if len(board) <= LONGEST_BOARD else "has"
    return f"The commonest board {named} {percent(_share(row))} of the shots{ideal}."


def _claim(game: GameComparison, verdict: str, written: Game, *, is_certain: bool) -> str:
    row = game.verdicts[verdict]
    is_probable, probably = (row.observed.low if row.observed else _share(row)) > 0.5, "" if is_certain else "probably "
    if verdict in rules_named(game.rules).sides:
        player = _capital(player_of(verdict, written))
        return f"{player} {probably}wins" if is_probable else f"{player} is likeliest to win"
    if verdict in _NO_WINNER:
        _, likeliest, probable = _NO_WINNER[verdict]
        return probable.format(probably) if is_probable else likeliest
    return f"The verdict is {probably}{verdict}" if is_probable else f"The likeliest verdict is {verdict}"


def _winners_sentence(run: RunReport) -> str:
    games = run.games
    if not any(rules_named(game.rules).sides for game in games):
        return f"This run has {counted(len(games), 'circuit')}."
    wins, others = Counter[str](), Counter[str]()
    for game, summary in zip(games, run.summaries, strict=True):
        verdict = likeliest_verdict(game)
        if _winner_by_resignation(summary.program.game):
            others["a win by resignation"] += 1
        elif verdict in rules_named(game.rules).sides:
            wins[f"{_capital(player_of(verdict, summary.program.game))} wins"] += 1
        else:
            others[_NO_WINNER[verdict][0] if verdict in _NO_WINNER else verdict] += 1
    phrases = (f"{outcome} ({counted(count, 'game')})" for outcome, count in wins.most_common() + others.most_common())
    return f"The likeliest outcomes: {one_of(phrases, 'and')}."


def _capital(side: str) -> str:
    return side[:1].upper() + side[1:]


def verdict_notes(run: RunReport, index: int) -> Sequence[str]:
    """A result may be certain only because the record says how a lot fell. The rules' notes then give its chances."""
    is_certain = any(row.exact == 1 for verdict, row in run.games[index].verdicts.items() if verdict != UNFINISHED)
    return run.summaries[index].program.notes if is_certain else ()


def _game_errors(plan: Plan, game: GameComparison) -> str:
    if game.computed:
        return "Every outcome in this game is recorded or certain, so its result was computed and no device was used."
    if not game.checks or not game.impossible.observed:
        return f"This game has no check, so it cannot show how often the device erred. {_verify_advice()}"
    return _errors_sentence(plan, game.impossible.observed.value, "the shots")


def _batch_errors(run: RunReport) -> str:
    impossible = run.batch.impossible.observed
    if all(game.computed for game in run.games):
        return "Every outcome is recorded or certain, so these games' results were computed and no device was used."
    if impossible is None:
        return f"No game has a check, so this run cannot show how often the device erred. {_verify_advice()}"
    checked = sum(game.checks > 0 for game in run.games)
    shots = "the shots" if checked == len(run.games) else f"the shots of the {counted(checked, 'game')} with a check"
    return _errors_sentence(run.plan, impossible.value, shots)


def _verify_advice() -> str:
    return f"To add checks, run with {option('verify', True)}."


def _errors_sentence(plan: Plan, share: float, shots: str) -> str:
    device = "simulated device" if plan.origin == "simulated" else "device"
    if not share:
        return f"No check caught the {device} in an error: none of {shots} is impossible."
    odds = f", about 1 in {round(1 / share):,}" if share < 0.3 else ""
    return (
        f"The {device} erred in {percent(share)} of {shots}{odds}. "
        "Those are the impossible shots, which a check caught; other errors can go unseen."
    )


def _qubit_sentences(run: RunReport, among: Sequence[int] | None = None) -> Iterator[str]:
    """Name every qubit that is beyond chance in the run, or only those `among` a game's."""
    suspects = [each for each in run.blame.suspects if each.significant]
    biases = [each for each in run.blame.biases if each.significant]
    if among is not None:
        suspects = [each for each in suspects if set(each.qubits) & set(among)]
        biases = [each for each in biases if each.qubit in among]
    if suspects:
        named = [f"qubit {' or '.join(map(str, each.qubits))} (by {percent(each.excess)})" for each in suspects]
        yield f"The readout error is above the calibration, beyond chance, on {one_of(named, 'and')}."
    names = qubit_names(run)
    for value in (0, 1):
        biased = [each for each in biases if (each.observed > 0) == (value == 1)]
        named = [f"{names.get(b.qubit, f'qubit {b.qubit}')} (by {percent(abs(b.observed))})" for b in biased]
        if named:
            yield f"There is a bias towards {value}, beyond chance, on {one_of(named, 'and')}."
