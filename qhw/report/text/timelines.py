"""A timeline in tables."""

from collections.abc import Iterator

from qhw._util.text import counted, one_of, percent
from qhw.analysis.timelines import Reading, Subject, Timeline, step_of
from qhw.report.results.timelines import FIGURE_NAMES, place_of, timeline_notes, timeline_sentences, when
from qhw.report.text.blocks import BLANK, Block, Heading, Paragraph, TextTable, faint, spaced
from qhw.report.text.phrases import share_text
from qhw.report.text.rankings import share_with_interval

_MOST_ROWS = 20


def timeline_blocks(timeline: Timeline) -> Iterator[Block]:
    yield Heading(timeline_title(timeline), timeline_origin(timeline))
    yield from (*spaced(timeline_tables(timeline, most=_MOST_ROWS)), BLANK, *faint(timeline_notes(timeline)))
    yield from (Paragraph(sentence, "strong") for sentence in reversed(timeline_sentences(timeline)))


def timeline_title(timeline: Timeline) -> str:
    return f"{timeline.points[0].plan.backend} over time"


def timeline_origin(timeline: Timeline) -> str:
    probes = sum(point.plan.purpose == "probe" for point in timeline.points)
    counts = (counted(n, kind) for kind, n in (("run", len(timeline.points) - probes), ("probe", probes)) if n)
    return f"{one_of(counts, 'and')}, {'on hardware' if timeline.points[0].plan.origin == 'hardware' else 'simulated'}"


def timeline_tables(timeline: Timeline, *, most: int | None = None) -> Iterator[TextTable]:
    """The device's figures at each time, and then the qubits that changed, of which `most` are listed."""
    columns = {
        s: {each.point: each.chance for each in readings} for s, readings in timeline.series.items() if not s.qubits
    }
    rows = []
    changes: list[tuple[Subject, Reading]] = []
    for number, point in enumerate(timeline.points):
        changed = timeline.changes_at(number)
        largest: dict[str, tuple[Subject, Reading]] = {}
        for subject in sorted((each for each in changed if each.qubits), key=lambda each: -step_of(changed[each])):
            largest.setdefault(place_of(subject), (subject, changed[subject]))
        changes += largest.values()
        cells = (share_with_interval(chances.get(number), digits=2) for chances in columns.values())
        rows.append([when(timeline, number), point.plan.run, "yes" if changed else "", *cells])
    headers = ["time (UTC)", "run", "changed", *(FIGURE_NAMES[subject.figure] for subject in columns)]
    remark = "Each figure has its 95% interval."
    if any(point.plan.purpose == "probe" for point in timeline.points):
        remark += " A probe's are pooled over the chip."
    yield TextTable("The device", headers, rows, [remark], left=3)

    shown = sorted(sorted(changes, key=lambda each: -step_of(each[1]))[:most], key=lambda each: each[1].point)
    rows = [
        [
            when(timeline, each.point),
            place_of(s),
            FIGURE_NAMES[s.figure],
            percent(each.before.value),
            share_text(each.chance),
        ]
        for s, each in shown
        if each.before
    ]
    remarks = [f"These are the largest {most} of {len(changes)} changes."] if len(shown) < len(changes) else []
    if rows:
        yield TextTable("Qubits that changed", ["time (UTC)", "where", "what", "before", "then"], rows, remarks, left=3)
