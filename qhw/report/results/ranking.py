"""A ranking in sentences and as JSON, for a study or for a comparison of several runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from qhw._util.advice import option
from qhw._util.intervals import Chance
from qhw._util.text import counted, one_of, percent, quoted
from qhw.analysis.contrasts import Contrast
from qhw.analysis.error_rates import FEWEST_GAMES
from qhw.analysis.ranking import Effect, Entrant, Ranking, Standing
from qhw.config import Config
from qhw.planning.plan import Plan, name_arm, setting_of, setting_text
from qhw.planning.studies import chip_of
from qhw.report.results.comparison_json import encode
from qhw.report.results.notes import lasting_warnings

_NOT_IN_NAMES = {"seed", "label", "max_qpu_seconds", "account", "instance", "scheduler", "layout_from", "mitigate"}
_CHANGING_THE_CHECKS = ("verify", "feed_forward")
_NEEDED = {"impossible": "a check", "fidelity": "a state to test"}  # in a game, for it to be ranked
_MOST_WARNINGS = 3  # of one kind, or of one run, which may have one for every game


def name_runs(plans: Sequence[Plan]) -> list[Entrant]:
    """Name runs by the settings in which they differ. Where those are the same, add their labels or their ids."""
    if all(plan.study for plan in plans) and len({(plan.arm.study, *plan.arm.settings) for plan in plans}) == 1:
        entrants = [Entrant(plan.arm.name, plan.arm.settings, plan) for plan in plans]
        if len({entrant.name for entrant in entrants}) == len(plans):
            return entrants
    values = {key: [setting_of(plan.config, key) for plan in plans] for key in Config.model_fields}
    values["backend"] = [plan.backend for plan in plans]
    values["run"] = [plan.run for plan in plans]
    keys = [key for key in Config.model_fields if key not in _NOT_IN_NAMES and len(set(values[key])) > 1]
    for extra in "label", "run":
        names = {tuple(values[key][number] for key in keys) for number in range(len(plans))}
        if len(names) < len(plans) and len(set(values[extra])) > 1:
            keys.append(extra)
    settings = [{key: values[key][number] for key in keys} for number in range(len(plans))]
    return [Entrant(name_arm(each), each, plan) for each, plan in zip(settings, plans, strict=True)]


def shown_score(ranking: Ranking, standing: Standing) -> Chance | None:
    """A run's share of impossible shots, or its fidelity."""
    share = standing.share
    return Chance(1 - share.value, 1 - share.high, 1 - share.low) if share and ranking.rank_by == "fidelity" else share


def shown_contrast(ranking: Ranking, contrast: Contrast) -> Contrast:
    """The change in impossible shots, or in fidelity. Its ratio remains that of the errors."""
    if ranking.rank_by == "impossible":
        return contrast
    before, after, lost, ratio = contrast
    return Contrast(1 - before, 1 - after, Chance(0 - lost.value, 0 - lost.high, 0 - lost.low), ratio)


def ranking_json(ranking: Ranking) -> dict[str, Any]:
    def figures(contrast: Contrast) -> dict[str, Any]:
        return {**encode(shown_contrast(ranking, contrast)._asdict()), "beyond_chance": contrast.is_beyond_chance}

    effects = [
        {
            "setting": effect.setting,
            "value": effect.value,
            "baseline": effect.baseline,
            **figures(effect.contrast),
            "by_device": [{"backend": name, **figures(each)} for name, each in effect.by_device.items()],
            "devices_disagree": effect.devices_disagree if len(effect.by_device) > 1 else None,
            "depends_on": [
                {"setting": key, "value": value, **figures(each)}
                for key, contrasts in effect.depends_on.items()
                for value, each in contrasts.items()
            ],
        }
        for effect in ranking.effects
    ]
    moved = [
        {"arm": each.entrant.name, "than": each.other.name, "games": each.moved, "of": each.games}
        for each in ranking.moved
        if each.moved
    ]
    settings = [each.settings for each in ranking.entrants]
    return {
        "rank_by": ranking.rank_by,
        "vary": {key: list(dict.fromkeys(each[key] for each in settings)) for key in settings[0]},
        "games_ranked": ranking.games,
        "games_blind_to_coherence": ranking.blind,
        "arms": [_standing_json(ranking, standing) for standing in ranking.standings],
        "effects": effects,
        "other_qubits": moved,
        "sentence": ranking_conclusion(ranking),
        "notes": list(ranking_notes(ranking)),
    }


def ranking_conclusion(ranking: Ranking) -> str:
    """Which run errs least, whether the others are behind it by more than chance, and where a mean effect misleads."""
    blind = ["These games cannot see coherence."] if 0 < ranking.games == ranking.blind else []
    return " ".join([_order_sentence(ranking), *islice(_disagreements(ranking), _MOST_WARNINGS), *blind])


def _order_sentence(ranking: Ranking) -> str:
    by_fidelity = ranking.rank_by == "fidelity"
    ranked = [(each, score) for each in ranking.standings if (score := shown_score(ranking, each))]
    if not ranked:
        return f"There is nothing to rank, as no game has shots and {_NEEDED[ranking.rank_by]} in all of them."
    (best, first), *others = ranked
    worst, last = ranked[-1]
    games = counted(ranking.games, "game")
    top, bottom = (score_text(ranking, each.value) if by_fidelity else percent(each.value) for each in (first, last))
    if not others:
        finding = f"its fidelity is {top}" if by_fidelity else f"{top} of its shots are impossible"
        return f"Only {best.entrant.name} can be ranked: on {games}, {finding}."
    close = [each for each, _ in others if each.behind_best and each.behind_best.low <= 0]
    is_clear_here = first.high < last.low or last.high < first.low
    if len(close) == len(others) and not is_clear_here:
        span = f"the fidelity is {bottom} to {top}" if by_fidelity else f"{top} to {bottom} of the shots are impossible"
        return f"On {games}, {span}, and no gap is beyond chance."
    best_at, worst_at = ("highest fidelity", "lowest") if by_fidelity else ("fewest impossible shots", "most")
    sentence = (
        f"On {games}, {best.entrant.name} has the {best_at}, {top}, and {worst.entrant.name} the {worst_at}, {bottom}."
    )
    if len(close) == len(others):
        return f"{sentence} That is more than shot noise, but the gap varies too much to speak for other games."
    if not close:
        chance = "shot noise" if ranking.games == 1 else "chance"
        return f"{sentence} The first leads by more than {chance}."
    names = "; ".join(each.entrant.name for each in close)
    if len(close) > _MOST_WARNINGS:
        names = f"those ranked {one_of(dict.fromkeys(each.rank for each in close), 'and')}"
    return f"{sentence} Within chance of the first, given how the gap varies between games: {names}."


def change_text(effect: Effect) -> str:
    return f"{effect.setting}: {setting_text(effect.baseline)} to {setting_text(effect.value)}"


def score_text(ranking: Ranking, score: float) -> str:
    return f"{score:.4f}" if ranking.rank_by == "fidelity" else f"{100 * score:.2f}%"


def _disagreements(ranking: Ranking) -> Iterator[str]:
    told = set()  # if one setting's effect depends on another, then so does the other's on it
    for effect in reversed(ranking.effects):
        for key, contrasts in effect.depends_on.items():
            if (key, effect.setting) not in told:
                told.add((effect.setting, key))
                named = {f"with {name_arm({key: value})}": each for value, each in contrasts.items()}
                subject, changes = _describe_changes(ranking, effect, named)
                yield f"{subject[0].upper()}{subject[1:]} depends on {key}: {changes}."
    for effect in (each for each in ranking.effects if each.devices_disagree):
        named = {f"on {name}": each for name, each in effect.by_device.items()}
        yield "The devices disagree on {}: {}.".format(*_describe_changes(ranking, effect, named))


def _describe_changes(ranking: Ranking, effect: Effect, named: Mapping[str, Contrast]) -> tuple[str, str]:
    """What differs, and its figures."""
    contrasts = {name: shown_contrast(ranking, each) for name, each in named.items()}
    signs = {each.is_beyond_chance and (1 if each.difference.value > 0 else -1) for each in contrasts.values()}
    about = "the size of the effect of" if signs in ({1}, {-1}) else "the effect of"
    changes = (
        f"from {score_text(ranking, each.before)} to {score_text(ranking, each.after)} {name}"
        for name, each in contrasts.items()
    )
    went = "the fidelity went" if ranking.rank_by == "fidelity" else "impossible shots went"
    return f"{about} {name_arm({effect.setting: effect.value})}", f"{went} {one_of(changes, 'and')}"


def ranking_notes(ranking: Ranking) -> Iterator[str]:
    """What a reader must know before trusting the order."""
    standings = ranking.standings
    plans = [standing.entrant.plan for standing in standings]
    for each in ranking.twins[:_MOST_WARNINGS]:
        yield (
            f"Warning: {each.entrant.name} and {each.other.name} ran the same circuits with the same options, "
            f"so a gap between them is no effect of {one_of(each.settings)}."
        )
    for standing in standings:
        name, _, plan = standing.entrant
        warnings = [
            f"{quoted(program.game.name)}: {warning}"
            for index, program in enumerate(plan.programs)
            for warning in lasting_warnings(plan, index, standing.misordered_by)
        ]
        if more := warnings[_MOST_WARNINGS:]:
            warnings[_MOST_WARNINGS:] = [f"and {counted(len(more), 'more warning')}"]
        yield from (f"Warning: {name}: {warning}." for warning in warnings)
    most = max(len(plan.programs) for plan in plans)
    if 0 < ranking.games < most:
        needed = _NEEDED[ranking.rank_by]
        yield f"The ranking is on {ranking.games:,} of {most:,} games: those with shots and {needed} in every arm."
    yield from _notes_on_fidelity(plans) if ranking.rank_by == "fidelity" else _notes_on_checks(ranking, plans)
    for effect in (each for each in ranking.effects if not each.devices_disagree):
        clear = [str(name) for name, each in effect.by_device.items() if each.is_beyond_chance]
        if 0 < len(clear) < len(effect.by_device):
            yield (
                f"{effect.setting}={setting_text(effect.value)} has an effect beyond chance only on "
                f"{one_of(clear, 'and')}, but that does not show that the devices differ: their gap is within chance."
            )
    yield from _notes_on_qubits(ranking)


def _notes_on_fidelity(plans: Sequence[Plan]) -> Iterator[str]:
    untested = (program.notes[0] for plan in plans for program in plan.programs if not program.parts)
    yield from (f"Some games were not tested: {reason}." for reason in dict.fromkeys(untested))
    yield (
        "A game's fidelity is the mean over its states of the lower bound that certify gives, unfiltered and "
        "unmitigated. A device without coherence cannot pass 0.5."
    )


def _notes_on_checks(ranking: Ranking, plans: Sequence[Plan]) -> Iterator[str]:
    if ranking.blind or not any(part.checks for plan in plans for each in plan.programs for part in each.parts):
        which = "these games" if ranking.blind == ranking.games else f"{ranking.blind:,} of {ranking.games:,} games"
        yield (
            f"{'Warning: ' if ranking.blind == ranking.games else ''}Impossible shots cannot see coherence in {which}, "
            "where a classical device would have none. For a ranking that sees it, give a study rank_by: fidelity."
        )
    for entrant in ranking.entrants:
        if not any(part.checks for program in entrant.plan.programs for part in program.parts):
            yield f"{entrant.name} cannot show an error; {option('verify', True)} adds checks."
    if keys := [key for key in _CHANGING_THE_CHECKS if len({getattr(plan.config, key) for plan in plans}) > 1]:
        yield (
            f"Changing {one_of(keys)} changes the circuits, and more checks catch more errors. "
            "So rank devices only between arms that agree in it."
        )
    if any(each.games and each.entrant.plan.device and not any(each.rates) for each in ranking.standings):
        yield f"To fit the error of a measurement and of a gate takes {FEWEST_GAMES} games or more, of several sizes."


def _notes_on_qubits(ranking: Ranking) -> Iterator[str]:
    by_chip = defaultdict(list)
    for plan in (each.entrant.plan for each in ranking.standings if each.entrant.plan.device):
        by_chip[chip_of(plan.backend)].append(plan)
    moved = [each for each in ranking.moved if each.moved]
    if len(moved) > _MOST_WARNINGS:
        most = max(moved, key=lambda each: each.moved)
        yield (
            f"{len(moved)} arms ran up to {most.moved:,} of {counted(most.games, 'game')} on other qubits than the "
            "first arm on their chip, which is part of any gap."
        )
    for each in moved if len(moved) <= _MOST_WARNINGS else ():
        games = f"{each.moved:,} of {counted(each.games, 'game')}"
        yield f"{each.entrant.name} ran {games} on other qubits than {each.other.name}, which is part of any gap."
    if resized := max((each.resized for each in ranking.moved), default=0):
        yield (
            f"In up to {counted(resized, 'game')}, one arm needs more qubits than another on its chip. "
            "It has the same qubits as the other, and some more."
        )
    if not ranking.moved and any(len(plans) > 1 for plans in by_chip.values()):
        yield "Arms on one chip ran every game on the same qubits."
    if len(by_chip) > 1:
        yield "Arms on different chips have different qubits, chosen for each chip."


def _standing_json(ranking: Ranking, standing: Standing) -> dict[str, Any]:
    name, settings, plan = standing.entrant
    return {
        "rank": standing.rank,
        "name": name,
        "settings": dict(settings),
        "run": plan.run,
        "backend": plan.backend,
        "origin": plan.origin,
        "impossible": None,
        "fidelity": None,
        ranking.rank_by: encode(shown_score(ranking, standing)),
        "behind_best": encode(standing.behind_best),
        "measurement_error": encode(standing.rates.measurement),
        "two_qubit_gate_error": encode(standing.rates.two_qubit_gate),
    }
