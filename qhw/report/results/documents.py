"""JSON documents that also show well in a notebook. Each equals, dumps and pickles as the plain dict or list would."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import yaml

from qhw._util import markup
from qhw._util.text import counted, percent
from qhw.errors import InputError
from qhw.report.page.notebook import ALL_ROWS
from qhw.report.results.judged import Chance
from qhw.report.results.tidy import data_frame
from qhw.report.text.phrases import NO_CHECK, share_text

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
        return markup.card(counted(len(self), "row"), "", markup.table(headers, rows, left=len(headers), rest=ALL_ROWS))


class ComparisonResult(dict[str, Any]):
    """What `compare` found: the JSON document of `qhw compare`, as a dict."""

    def to_json(self) -> dict[str, Any]:
        """The document as a plain dict."""
        return dict(self)

    def to_pandas(self, per: str = "game") -> DataFrame:
        """A table with a row for each "game" of each run, or for each "run".

        It has the impossible shots with their interval and prediction, and the distance from the exact boards.
        """
        if per not in ("game", "run"):
            raise InputError(f"per: a comparison has a row for each game or run, not for each {per}")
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

    def plot(self) -> Figure:
        """Each run's impossible shots, with their 95% interval and their prediction, as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_impossible

        rows = [
            (self._name(run), share, run["batch"]["impossible"]["predicted"])
            for run in self["runs"]
            if (share := _impossible(run["batch"]))
        ]
        if not rows:
            raise InputError("no game of these runs has both shots and a check, so there is nothing to plot")
        origins = " and ".join(dict.fromkeys(run["origin"] for run in self["runs"]))
        return plot_impossible(rows, "each run", f"Origin of the shots: {origins}")

    def __repr__(self) -> str:
        runs = "; ".join(f"{self._name(run)}: {_impossible_text(run['batch'])}" for run in self.get("runs", ()))
        return f"<comparison, a dict with the keys {', '.join(self)}. Impossible shots in {runs}>"

    def _repr_html_(self) -> str:
        rows = []
        for run in self["runs"]:
            figures = _figures(run["batch"])
            rows.append(
                [
                    self._name(run),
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
        return markup.card(
            "Comparison",
            f"of {counted(len(rows), 'run')}",
            markup.paragraphs(sentences),
            markup.table(headers, rows, left=2, rest='to_pandas("run") has them all.'),
            markup.paragraphs([key], faint=True),
        )

    def _name(self, run: dict[str, Any]) -> str:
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
        "impossible_share": share.value if share else None,
        "impossible_low": share.low if share else None,
        "impossible_high": share.high if share else None,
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
