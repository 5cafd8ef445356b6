"""The public results that sum up several runs. A dict or a list here equals, dumps and pickles as a plain one would."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING, Any

import yaml

from qhw import limits
from qhw._util.intervals import Chance
from qhw._util.text import counted, percent, printable, quoted
from qhw.analysis.game_comparison import ComparedShare
from qhw.api.results import ALL_ROWS, html_of
from qhw.errors import InputError
from qhw.report.results.export import data_frame
from qhw.report.results.ranking import shown_score
from qhw.report.results.studies import RankedStudy, study_rows
from qhw.report.results.tidy import impossible_columns
from qhw.report.results.timelines import timeline_rows
from qhw.report.text.blocks import Heading, TextTable, plain
from qhw.report.text.phrases import NO_CHECK, share_text
from qhw.report.text.rankings import score_with_interval, study_blocks, study_heading

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Listing(list[dict[str, Any]]):
    """Rows with the same keys, such as the stored runs."""

    def to_pandas(self) -> DataFrame:
        """The rows as a DataFrame."""
        return data_frame(self)

    def _repr_html_(self) -> str:
        rows = [[_cell(value) for value in row.values()] for row in self]
        headers = list(self[0]) if self else []
        return html_of([Heading(counted(len(self), "row")), TextTable("", headers, rows, [ALL_ROWS], len(headers))])


class StudyResult(RankedStudy):
    __doc__ = RankedStudy.__doc__

    def to_pandas(self, per: str = "arm") -> DataFrame:
        """A tidy table with a row for each "arm", "effect", effect on a "device", or "game" in an arm."""
        return data_frame(study_rows(self, per))

    def plot(self) -> Figure:
        """The arms and the effects as a Matplotlib figure. Its `savefig` writes PDF, PNG or SVG."""
        from qhw.report.draw.study_figure import plot_ranking

        return plot_ranking(self.to_json())

    def __repr__(self) -> str:
        lines = [f"<StudyResult {study_heading(self)}"]
        for each in self._ranking.standings:
            share = score_with_interval(self._ranking, shown_score(self._ranking, each)) or "not ranked"
            lines.append(f"  {printable(each.entrant.name)}: {share}")
        return "\n".join(lines) + ">"

    def _repr_html_(self) -> str:
        return html_of(study_blocks(self), most_rows=limits.ARMS)


class ComparisonResult(dict[str, Any]):
    """What `compare` found: the JSON document of `qhw compare`, as a dict."""

    def to_json(self) -> dict[str, Any]:
        """The document as a plain dict."""
        return dict(self)

    def to_pandas(self, per: str = "game") -> DataFrame:
        """A table with a row for each "game" of each run, for each "run", or for each "day" of a timeline's figures.

        It has the impossible shots with their interval and prediction, and the distance from the exact boards. For
        runs of `certify`, it has the fidelity.
        """
        if per == "day" or (per == "game" and not self["runs"]):  # probes have no games
            return data_frame(timeline_rows(self._timeline()))
        if per not in ("game", "run"):
            raise InputError(f"per: a comparison has a row for each game, run or day, not for each {per}")
        if self._is_certified:
            return data_frame(self._fidelity_rows(per))
        rows = []
        for run in self["runs"]:
            about = {key: run[key] for key in ("run", "backend", "origin")}
            if per == "run":
                rows.append(about | _figures(run["batch"]))
                continue
            for game in run["games"]:
                row = about | {"game": game["name"], "rules": game["rules"]}
                row |= {"author": game["author"], "tags": ", ".join(game["tags"]) or None}
                rows.append(row | {key: game[key] for key in ("shots", "kept", "checks")} | _figures(game))
        return data_frame(rows)

    def plot(self, timeline: str | None = None) -> Figure:
        """Each run's impossible shots, with their 95% interval and their prediction, as a Matplotlib figure.

        `timeline` names a figure to plot over time instead, such as "impossible", "readout" or "qubits". Runs of
        `certify` are drawn as a study's arms are.
        """
        from qhw.report.draw.bar_charts import impossible_chart
        from qhw.report.draw.charts import timeline_charts
        from qhw.report.draw.plots import plot_bars
        from qhw.report.draw.study_figure import plot_ranking

        if timeline or not self["runs"]:
            followed = self._timeline()
            charts = {chart.name: chart for chart in timeline_charts(followed)}
            if (name := timeline or "readout") not in charts:
                raise InputError(f"timeline: there is no plot {quoted(name)} here; there are {list(charts)}")
            return charts[name].captioned(f"{followed['backend']}, {followed['origin']}").to_figure()
        if self._is_certified:
            if not self["across"]:
                raise InputError("one run of certify has no ranking to plot; plot the result that `show` gives")
            return plot_ranking(self["across"]["ranking"])
        rows = {
            _run_name(run): ComparedShare(None, run["batch"]["impossible"]["predicted"], share)
            for run in self["runs"]
            if (share := _impossible(run["batch"]))
        }
        if not rows:
            raise InputError("no game of these runs has both shots and a check, so there is nothing to plot")
        origins = " and ".join(dict.fromkeys(run["origin"] for run in self["runs"]))
        chart = impossible_chart(rows, "Impossible shots in each run, with 95% intervals")
        return plot_bars(chart, f"Origin of the shots: {origins}")

    @property
    def _is_certified(self) -> bool:
        return any(run.get("purpose") == "certify" for run in self.get("runs", ()))

    def _fidelity_rows(self, per: str) -> Iterator[dict[str, Any]]:
        ranked = {arm["run"]: arm["fidelity"] for arm in self["across"]["ranking"]["arms"]} if self["across"] else {}
        for run in self["runs"]:
            about = {key: run[key] for key in ("run", "backend", "origin")}
            games = [
                (game, fmean(each["fidelity"]["value"] for each in game["states"]))
                for game in run["games"]
                if game["states"]
            ]
            if per == "game":
                for game, fidelity in games:
                    row = {"game": game["name"], **{key: game[key] for key in ("rules", "shots", "certified")}}
                    yield about | row | {"states": len(game["states"]), "fidelity": fidelity}
            else:
                score = ranked.get(run["run"]) or {"value": fmean(each for _, each in games) if games else None}
                yield about | {
                    "fidelity": score["value"],
                    **{f"fidelity_{end}": score.get(end) for end in ("low", "high")},
                }

    def _timeline(self) -> dict[str, Any]:
        if not (timeline := self.get("timeline")):
            raise InputError("these runs make no timeline, which needs one device on several days")
        return dict(timeline)

    def __repr__(self) -> str:
        if timeline := self.get("timeline"):
            finding = timeline["sentences"][0]
        elif self._is_certified:
            finding = printable(self["across"]["sentence"]) if self["across"] else "It has one run of certify."
        else:
            runs = (f"{_run_name(run)}: {_impossible_text(run['batch'])}" for run in self.get("runs", ()))
            finding = f"Impossible shots in {'; '.join(runs)}"
        return f"<comparison, a dict with the keys {', '.join(self)}. {finding}>"

    def _repr_html_(self) -> str:
        if self._is_certified:
            found = [
                *(self["timeline"] or {}).get("sentences", ()),
                *([self["across"]["sentence"]] if self["across"] else ()),
            ]
            runs = list(self._fidelity_rows("run"))
            table = TextTable("", list(runs[0]), [list(map(_cell, run.values())) for run in runs], left=3)
            return html_of([Heading("Comparison", f"of {counted(len(runs), 'run')} of certify"), *plain(found), table])
        rows = []
        for run in self["runs"]:
            figures = _figures(run["batch"])
            rows.append(
                [
                    _run_name(run),
                    run["origin"],
                    f"{len(run['games']):,}",
                    _impossible_text(run["batch"]),
                    "" if figures["impossible_predicted"] is None else percent(figures["impossible_predicted"]),
                    *(_cell(figures[key]) for key in ("total_variation", "perfect_total_variation")),
                ]
            )
        headers = ["run", "origin", "games", "impossible (95% interval)", "predicted", "distance", "if perfect"]
        sentences = [self["across"]["sentence"]] if self["across"] else [run["sentence"] for run in self["runs"]]
        key = 'The distance is the total variation from the exact boards; "if perfect" is that of a noiseless device.'
        timeline = self.get("timeline") or {"points": rows, "sentences": [], "notes": []}
        heading = Heading("Comparison", f"of {counted(len(timeline['points']), 'run')}")
        tables = [TextTable("", headers, rows, [key], left=2)] if rows else []
        return html_of([heading, *plain([*timeline["sentences"], *timeline["notes"], *sentences]), *tables])


def _run_name(run: dict[str, Any]) -> str:
    """A run goes by its backend and, to tell it from others there, by its id."""
    return f"{run['backend']}, {run['run']}"


def _impossible(figures: dict[str, Any]) -> Chance | None:
    observed = figures["impossible"]["observed"]
    has_checks = figures.get("checks", True)  # a batch pools only the games that have some
    return Chance(**observed) if observed and has_checks else None


def _impossible_text(figures: dict[str, Any]) -> str:
    share = _impossible(figures)
    return share_text(share) if share else NO_CHECK


def _figures(figures: dict[str, Any]) -> dict[str, Any]:
    """The columns that a game and a batch share."""
    share, distance = _impossible(figures), figures["distances"].get("observed", {})
    return {
        **impossible_columns(share),
        "impossible_predicted": figures["impossible"]["predicted"] if share else None,
        **{key: distance.get(key) for key in ("total_variation", "perfect_total_variation", "fidelity")},
        **{f"p_{key}": (figures[key] or {}).get("p_value") for key in ("fit_to_exact", "fit_to_prediction")},
    }


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)


# PyYAML goes by an object's exact type, and would otherwise refuse these or write them as Python objects.
for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(ComparisonResult, yaml.SafeDumper.represent_dict)
    _dumper.add_representer(Listing, yaml.SafeDumper.represent_list)
