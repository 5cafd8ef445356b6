"""A probe in sentences, tables and a map of the chip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from qhw._util.advice import option
from qhw._util.intervals import Chance
from qhw._util.text import counted, one_of, percent
from qhw.probing.figures import Figure
from qhw.report.results.probes import JudgedProbe
from qhw.report.text.blocks import BLANK, Block, ChipMap, Paragraph, TextTable, faint, spaced
from qhw.report.text.phrases import first_few, share_text

_MOST_ROWS = 12
_ANSWERS = {True: "passed", False: "FAILED", None: "open"}
_NAMES = {
    "readout_0": "misreads 0",
    "readout_1": "misreads 1",
    "measure_2_0": "measure_2 misreads 0",
    "measure_2_1": "measure_2 misreads 1",
    "reset": "reset fails",
    "phase_short": "loses phase in {short}",
    "phase_long": "loses phase in {long}",
    "echo_short": "loses phase in {short}, with an echo",
    "echo_long": "loses phase in {long}, with an echo",
    "coupler": "two-qubit gate errs",
}


def probe_blocks(probe: JudgedProbe) -> Iterator[Block]:
    yield from spaced([checks_table(probe)])
    for failure in failures(probe):
        yield from (BLANK, Paragraph(failure, "bad"))
    if probe.figures:
        yield from (BLANK, chip_map(probe), BLANK, Paragraph(suspects_sentence(probe), "strong"))
        if (suspects := suspects_table(probe, most=_MOST_ROWS)).rows:
            yield suspects._replace(title="")
        yield from spaced([typical_table(probe)])
    yield from (BLANK, *faint(use_sentences(probe)))


def failures(probe: JudgedProbe) -> list[str]:
    return [f"{name}: {probe.explanations[name]}" for name, passed in probe.checks.items() if passed is False]


def checks_sentence(probe: JudgedProbe) -> str:
    failed = [name for name, passed in probe.checks.items() if passed is False]
    if failed:
        return f"{'A check' if len(failed) == 1 else 'Checks'} failed: {one_of(failed, 'and')}."
    passed = sum(bool(each) for each in probe.checks.values())
    return f"{passed} of {len(probe.checks)} checks passed, and none failed."


def checks_table(probe: JudgedProbe) -> TextTable:
    """A failure is explained at length elsewhere."""
    rows = [
        [name, _ANSWERS[passed], "See below" if passed is False else probe.explanations[name]]
        for name, passed in probe.checks.items()
    ]
    return TextTable("What qhw assumes", ["", "result", ""], rows, left=3)


def suspects_sentence(probe: JudgedProbe) -> str:
    found = []
    if qubits := probe.suspects:
        found.append(f"{'qubit' if len(qubits) == 1 else 'qubits'} {first_few(qubits)}")
    if pairs := probe.suspect_couplers:
        found.append(f"{'coupler' if len(pairs) == 1 else 'couplers'} {first_few(list(map(_place, pairs)))}")
    if not found:
        return "No qubit or coupler is much worse than published."
    return f"Much worse than published: {'; '.join(found)}."


def suspects_table(probe: JudgedProbe, *, most: int | None = None) -> TextTable:
    """The worst first, each with the figure of each kind of fault that is furthest from its published value."""
    worst: dict[tuple[int, ...], dict[str, Figure]] = defaultdict(dict)
    for figure in sorted(
        (each for each in probe.figures if each.suspect), key=lambda each: each.published - each.value
    ):
        kind = figure.name if figure.name.startswith("readout") else figure.name.partition("_")[0]
        worst[figure.qubits].setdefault(kind, figure)
    rows = []
    for qubits, figures in list(worst.items())[:most]:
        for figure in sorted(figures.values(), key=lambda each: list(_NAMES).index(each.name)):
            if not (figure.name.startswith("measure_2") and figures.keys() & {"readout_0", "readout_1"}):
                measured = share_text(Chance(figure.value, figure.low, figure.high))
                rows.append([_place(qubits), _fault(probe, figure), measured, percent(figure.published)])
    remarks = [f"These are the worst {most} of {len(worst)}."] if most and len(worst) > most else []
    return TextTable("Suspects", ["qubit", "fault", "measured (95% interval)", "published"], rows, remarks, left=2)


def typical_table(probe: JudgedProbe) -> TextTable:
    rows = []
    for name in _NAMES:
        if alike := [figure for figure in probe.figures if figure.name == name]:
            medians = median(each.value for each in alike), median(each.published for each in alike)
            rows.append([_name(probe, name), *map(percent, medians), str(len(alike))])
    return TextTable("The median qubit", ["error", "measured", "published", "tested"], rows)


def use_sentences(probe: JudgedProbe) -> Sequence[str]:
    """What becomes of the figures."""
    if not probe.trusted:
        return ["No qubit is judged, and no run will use this probe's figures."] if probe.state == "done" else []
    if not any(gate.error for gate in probe._device.gates) and probe._plan and not probe._plan.provider:
        return [f"The {probe.backend} simulator has no chip, so a row of qubits stood in for one."]
    named = option("calibration", probe.run)
    if probe._plan and probe._plan.is_altered:
        return [f"This simulation's noise was altered, so a run uses its figures only with {named}."]
    if probe._is_received:
        return [f"This probe was imported, so a run uses its figures only with {named}."]
    runs = "runs" if probe.origin == "hardware" else "simulated runs"
    return [
        f"For a day, {runs} on {probe.backend} use these figures, unless you add {option('probe', False)}. "
        f"Later, {named} still does."
    ]


def chip_map(probe: JudgedProbe) -> ChipMap:
    """Each qubit is shaded by the largest of its errors in a measurement, a reset or a short wait."""
    errors: dict[int, float] = defaultdict(float)
    for figure in probe.figures:
        if len(figure.qubits) == 1 and not figure.name.endswith("_long"):
            errors[figure.qubits[0]] = max(errors[figure.qubits[0]], figure.value)
    title = f"{counted(len(errors), 'qubit')}, by the largest error of each"
    return ChipMap(title, probe._device, dict(errors), probe.suspects, probe.suspect_couplers)


def _place(qubits: Sequence[int]) -> str:
    return "-".join(map(str, qubits))


def _name(probe: JudgedProbe, figure: str) -> str:
    short, long = (f"{1e6 * seconds:.1f} µs" for seconds in probe.waits_seconds)
    return _NAMES[figure].format(short=short, long=long)


def _fault(probe: JudgedProbe, figure: Figure) -> str:
    name = _name(probe, figure.name)
    if figure.name.startswith("phase") and (hz := probe.precessions[figure.qubits[0]].hz):
        return f"{name}, at {hz / 1000:.0f} kHz"
    return name
