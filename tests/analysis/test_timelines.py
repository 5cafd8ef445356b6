"""A device over time, and the crontab that follows it."""

import csv
import re
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import qhw
from qhw._util.intervals import Chance, wilson
from qhw.analysis.timelines import Reading, Subject, find_changes
from qhw.store.store import Store
from tests.support import ALL_NINE, ROOT, SECOND_CHANCE

GUIDE = (ROOT / "docs/experiments/unattended.md").read_text("utf-8")


def words_of(line, day):
    """The arguments of each qhw command in a line, as the shell gives them."""
    script = f'qhw() {{ printf "%s\\t" "$@" >&2; echo >&2; }}; date() {{ [ "$1" = +%F ] && echo {day}; }}; {line}'
    printed = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stderr
    return [each.split("\t")[:-1] for each in printed.splitlines()]


def test_the_guides_crontab_keeps_to_the_free_plan_and_finds_a_qubit_that_went_bad(cli, ibm):
    """A smaller chip and fewer games stand in for the guide's, so that this is quick."""
    guide = GUIDE.replace("ibm_kingston", "ibm_hanoi").replace("--games 500", "--games 40")
    setup = re.findall(r"^qhw (?:generate|submit) .*", guide, re.MULTILINE)
    crontab = [line.replace("\\%", "%") for line in re.findall(r"^\d+ \d+ \* \* \* (.*)", guide, re.MULTILINE)]
    assert (len(setup), len(crontab)) == (2, 3)
    for line in setup:
        cli(*words_of(line, None)[0])
    cli("collect", "month", code=3)
    ibm.readout_error = 0.01
    for day in datetime.now(UTC) - timedelta(1), datetime.now(UTC):
        ibm.on_accept = lambda job, day=day: job.update(created=day.isoformat())
        spent, probe, games, evening = ibm.seconds_used, *(words_of(line, day.date()) for line in crontab)
        for words, code in zip([*probe, *probe, *games, *evening], (0, 0, 3, 3, 0), strict=True):
            cli(*words, code=code)
        with pytest.raises(subprocess.CalledProcessError) as second_start:
            words_of(crontab[1], day.date())
        assert "collect" not in second_start.value.stderr
        assert 10 < ibm.seconds_used - spent <= 600 / 29
        ibm.misreads = {14: (0.26, 0.12)}
        ibm.clock.sleep(24 * 3600)

    with Store() as store:
        plan = store.plan("month")
    assert [
        14 in {q for slot in plan.slots_of(job) for op in slot.ops for q in op.qubits} for job in plan.jobs[1:3]
    ] == [True, False]
    probe = qhw.compare(label="daily")["timeline"]["points"][0]["run"]
    assert f"several days in {plan.run}." in qhw.compare(probe, "month")["timeline"]["notes"][-1]
    compared = qhw.compare(label="daily")
    timeline = compared["timeline"]
    assert [point["changed_qubits"] for point in timeline["points"]] == [[], [14]]
    assert [series["figure"] for series in timeline["series"][:4]] == ["readout", "reset", "phase", "coupler"]
    readout, reset = (series["readings"] for series in timeline["series"][:2])
    assert [each["value"] for each in readout] == pytest.approx([0.01, 0.01 + 0.19 / 27], abs=0.0015)
    assert [(each["low"], each["changed"]) for each in reset] == [(0, False)] * 2
    (sentence,) = timeline["sentences"]
    assert re.fullmatch(
        rf"ibm_hanoi had changed by {day.date()}: its readout error rose .*; qubit 14 got worse.", sentence
    )
    assert sentence in Path("ibm_hanoi.html").read_text()
    assert sentence in cli("compare", "--label", "daily").out
    assert sentence in compared._repr_html_()
    assert "qubit 14: misreading of 0" in [text.get_text() for text in compared.plot("qubits").axes[0].texts]


@pytest.fixture
def on_day(monkeypatch):
    """Store the next runs as if they were made on that day of a January."""
    add = Store.add

    def move(day):
        monkeypatch.setattr(
            Store, "add", lambda self, plan: add(self, replace(plan, created=f"2027-01-{day:02}T06:00:00+00:00"))
        )

    return move


def test_runs_of_games_say_when_and_where(cli, acme, on_day):
    shots, rng, spoilt = acme.shots, np.random.default_rng(1), {}

    def noisy(job, **shape):
        for chunks, ops in zip(shots(job, **shape), acme.jobs[job].submission.circuits, strict=True):
            qubits = {op.bit: op.qubits[0] for op in ops if op.bit is not None}
            chances = [spoilt.get(qubits[bit], 0.005) for bit in range(len(qubits))]
            yield iter([bits ^ (rng.random(bits.shape) < chances) for bits in chunks])

    acme.shots = lambda job, **shape: list(noisy(job, **shape))
    settings = {"backend": "acme_one", "shots": 2000, "yes": True, "label": "daily"}
    runs = {}
    for day in 4, 1, 2, 7:  # the store's order is not that of the days
        on_day(day)
        runs[day] = qhw.run(ALL_NINE, **settings).run
        with Store() as store:
            qubit = next(op.qubits[0] for op in store.plan("latest").slots[0].ops if op.bit == 3)
        spoilt = {qubit: 0.1} if day == 2 else {}
    timeline = cli("compare", "--label", "daily", "--json").json["timeline"]
    assert [(point["run"], point["changed_qubits"]) for point in timeline["points"]] == [
        (runs[1], []), (runs[2], []), (runs[4], []), (runs[7], [qubit])
    ]  # fmt: skip
    assert not timeline["notes"]
    assert "side by side" not in cli("compare", "--label", "daily").out
    assert qhw.compare(runs[1], runs[4])["timeline"]["sentences"] == ["No change of acme_one shows in these 2 runs."]

    cli("export", "--label", "daily", "--per", "day", "--out", "a.csv")
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert [(row["time"][:10], row["figure"]) for row in rows if row["changed"] == "True"] == [
        ("2027-01-07", "impossible"), ("2027-01-07", "checks")
    ]  # fmt: skip
    assert float(rows[-1]["value"]) == pytest.approx(0.1, abs=0.025)
    cli("report", "--label", "daily", "--plots", "plots", "--plot", "timeline", "--plot-format", "svg")
    assert {path.name for path in Path("plots").iterdir()} == {"timeline.impossible.svg", "timeline.qubits.svg"}

    on_day(8)
    moved = qhw.run(ALL_NINE, **settings, avoid_qubits=[qubit], twirl=True).run
    differ, placed = qhw.compare(runs[1], moved)["timeline"]["notes"]
    assert ("differ in twirl" in differ, "other qubits" in placed) == (True, True)
    other = qhw.run(SECOND_CHANCE, **settings).run
    assert "no change can be told" in qhw.compare(runs[1], other)["timeline"]["sentences"][0]
    simulated = qhw.run(ALL_NINE, backend="fake_hanoi", shots=10).run
    assert qhw.compare(runs[1], simulated)["timeline"] is None
    assert "follows one device" in cli("export", runs[1], simulated, "--per", "day", "--out", "a.csv", code=2).err


def test_certificates_make_a_timeline(on_day):
    for day, scale in (1, 1), (2, 8):
        on_day(day)
        qhw.certify(SECOND_CHANCE, backend="fake_hanoi", shots=500, noise_scale=scale, label="c")
    page = qhw.report(label="c", out="a.html").read_text()
    assert "had changed by 2027-01-02: its share of failed stabilizers rose" in page
    assert "differ in noise_scale" in page


def test_a_steady_chip_seldom_seems_to_change_and_a_slow_drift_shows():
    rng = np.random.default_rng(2)

    def readings(chances, shots=256):
        hits = rng.binomial(shots, chances).tolist()
        return [Reading(day, Chance(each / shots, *wilson(each, shots))) for day, each in enumerate(hits)]

    def changes(series):
        return [each.point for found in find_changes(series).values() for each in found if each.before]

    steady = ({Subject("reset", (q,)): readings([0.002 * q] * 10) for q in range(30)} for _ in range(20))
    assert sum(bool(changes(each)) for each in steady) <= 1
    assert changes({Subject("readout"): readings(np.geomspace(0.01, 0.02, 20), shots=10**6)})
    assert not changes({Subject("readout"): readings([0.01, 0.011] * 5, shots=10**6)})
