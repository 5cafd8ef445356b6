"""A ranking's charts as data, from its JSON: rows in groups, with short labels and a style for each value."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from qhw._util.intervals import Chance
from qhw._util.text import counted, printable
from qhw.analysis.game_comparison import ComparedShare
from qhw.planning.plan import Setting, setting_text
from qhw.report.draw.bar_charts import Bar, BarChart, BarStyle, Panel
from qhw.report.draw.drawing import INK, PAPER, blend

Document = Mapping[str, Any]

# Dark and light take turns, and each has its own marker, so they can be told apart in greyscale too.
_COLOURS = ("#08457e", "#f0a830", "#00875f", "#bfe3f7", "#b8441a", "#e3b5d0")
_MARKERS = "osD^vPXp<>h*"
_MEAN, _ONE_DEVICE = BarStyle("mean", INK, "D"), BarStyle("one device", PAPER, "o")
_ONE_VALUE = BarStyle("one value of another setting", PAPER, "D")
_OFF_AND_ON = {
    "feed_forward": ("software", "feed-forward"),
    "deferred": ("mid-circuit", "deferred"),
    "dynamical_decoupling": ("no decoupling", "decoupling"),
    "twirl": ("not twirled", "twirled"),
    "mitigate": ("not mitigated", "mitigated"),
    "simulate": ("on the device", "simulated"),
}
_FORMATS = {"shots": "{} shots", "noise_scale": "noise \N{MULTIPLICATION SIGN}{}", "rep_delay_us": "rest {} µs"}
_FORMATS |= dict.fromkeys(("label", "run", "simulator"), "{}")


class Row(NamedTuple):
    label: str
    points: list[tuple[BarStyle, Chance]]


class Grouped(NamedTuple):
    """Rows under headings, on one axis. A heading may be empty."""

    axis: str
    groups: dict[str, list[Row]]
    key: list[BarStyle]


def arms_chart(ranking: Document) -> Grouped:
    """Every arm. The values of one setting have a colour each, and the device and the other settings name the rows."""
    vary, labels, rank_by = ranking["vary"], _label_values(ranking), ranking["rank_by"]
    keys = sorted((key for key in vary if len(vary[key]) > 1), key=lambda key: key != "backend") or list(vary)[:1]
    # The last setting is coloured, unless it has too many values to tell apart and another has not.
    coloured = min(reversed(keys), key=lambda key: len(vary[key]) > len(_COLOURS))
    styles = _style_values([labels[coloured][value] for value in vary[coloured]])
    named = [key for key in keys if key != coloured]
    has_key = bool(named) and len(styles) <= len(_MARKERS)
    if not has_key:
        named.append(coloured)
        styles = [style._replace(marker="o") for style in styles]
    heading = named.pop(0) if len(named) > 1 else None

    rows: dict[str, dict[str, Row]] = defaultdict(dict)
    order = [*filter(None, [heading]), *named, coloured]
    for arm in sorted(ranking["arms"], key=lambda arm: [vary[key].index(arm["settings"][key]) for key in order]):
        settings = arm["settings"]
        label = ", ".join(labels[key][settings[key]] for key in named)
        row = rows[labels[heading][settings[heading]] if heading else ""].setdefault(label, Row(label, []))
        if arm[rank_by]:
            row.points.append((styles[vary[coloured].index(settings[coloured])], Chance(**arm[rank_by])))
    axis = "Fidelity (lower bound)" if rank_by == "fidelity" else "Impossible shots (%)"
    return Grouped(axis, {name: list(group.values()) for name, group in rows.items()}, styles if has_key else [])


def effects_chart(ranking: Document) -> Grouped:
    """Each setting's paired effect on each device, and its mean. That of `backend` is shown only if it is alone."""
    labels, groups = _label_values(ranking), defaultdict(list)
    for effect in [each for each in ranking["effects"] if each["setting"] != "backend"] or ranking["effects"]:
        baseline, value = (labels[effect["setting"]][effect[key]] for key in ("baseline", "value"))
        mean = [(_MEAN, Chance(**effect["difference"]))]
        if not (effect["by_device"] or effect["depends_on"]):
            groups[f"against {baseline}"].append(Row(value, mean))
            continue
        rows = groups[f"{baseline} → {value}"]
        for each in effect["by_device"]:
            rows.append(Row(labels["backend"][each["backend"]], [(_ONE_DEVICE, Chance(**each["difference"]))]))
        rows.append(Row("mean (devices disagree)" if effect["devices_disagree"] else "mean", mean))
        for each in effect["depends_on"]:
            label = f"if {labels[each['setting']][each['value']]}"
            rows.append(Row(label, [(_ONE_VALUE, Chance(**each["difference"]))]))
    axis = "Change in fidelity" if ranking["rank_by"] == "fidelity" else "Change (percentage points)"
    return Grouped(axis, groups, [])


def ranking_bars(ranking: Document) -> BarChart:
    """The arms' chart in the form that a page draws."""
    chart, by_fidelity, bars = arms_chart(ranking), ranking["rank_by"] == "fidelity", []
    for heading, rows in chart.groups.items():
        for label, points in rows:
            for style, score in points:
                shares = ComparedShare(0.5 if by_fidelity else None, None, score)
                name = ", ".join(filter(None, [heading, label]))
                bars.append(Bar(name, shares, style, f"{score.value:.3f}" if by_fidelity else ""))
    panel = Panel(chart.axis, bars, BarStyle("1/2, the classical limit", INK), in_percent=not by_fidelity)
    title = f"{'Fidelity' if by_fidelity else 'Impossible shots'} in each run, on the games that all share"
    return BarChart(ranking["rank_by"], title, [panel])


def ranking_source(ranking: Document) -> str:
    """A figure leaves its notebook, so it says where the shots came from, and what its error bars are."""
    by_origin: dict[str, dict[str, None]] = defaultdict(dict)
    for arm in sorted(ranking["arms"], key=lambda arm: arm["backend"]):
        by_origin[arm["origin"]][arm["backend"].partition("@")[0]] = None
    words = {"hardware": "Measured on {}", "simulated": "Simulated: {}", "imported": "Shots imported from files"}
    origins = [words[origin].format(", ".join(backends)) for origin, backends in by_origin.items()]
    paired = ", paired by game in (b)" if ranking["effects"] and ranking["games_ranked"] > 1 else ""
    return printable(f"{'. '.join(origins)}. {counted(ranking['games_ranked'], 'game')}; 95% intervals{paired}.")


def _style_values(labels: list[str]) -> list[BarStyle]:
    colours = list(_COLOURS)
    if len(labels) > len(colours):
        colours = [blend(_COLOURS[0], "#fbe3a1", number / (len(labels) - 1)) for number in range(len(labels))]
    return [BarStyle(label, colours[number], _MARKERS[number % len(_MARKERS)]) for number, label in enumerate(labels)]


def _label_values(ranking: Document) -> dict[str, dict[Setting, str]]:
    """For each value of each setting, the shortest form that tells it from the others."""
    labels, is_mixed = {}, len({arm["origin"] for arm in ranking["arms"]}) > 1
    for key, values in ranking["vary"].items():
        forms = zip(*(_forms_of(key, value) for value in values), strict=True)
        if key == "backend" and is_mixed:  # a snapshot must not pass for its device
            next(forms)
        labels[key] = dict(zip(values, map(printable, next(f for f in forms if len(set(f)) == len(f))), strict=True))
    return labels


def _forms_of(key: str, value: Setting) -> Iterator[str]:
    text, name = "default" if value is None else setting_text(value), key.replace("_", " ")
    if isinstance(value, bool):
        yield _OFF_AND_ON.get(key, (f"no {name}", name))[value]
    elif key == "backend":
        yield text.partition("_")[2].capitalize() if text.startswith(("ibm_", "fake_")) else text
    elif key == "calibration" and value:
        yield PurePath(text).stem
    elif value is not None and key in _FORMATS:
        yield _FORMATS[key].format(text)
    else:
        yield f"{name} {text}"
    yield text
    yield repr(value)
