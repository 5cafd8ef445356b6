"""Studies in the store: runs that name the same study, and the carriers whose jobs they share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from qhw.planning.plan import STUDY_PREFIX, CarriedArm, Chunk, Plan
from qhw.planning.studies import locate_chunk
from qhw.store.ledger import STOPPED, Ledger
from qhw.store.store import RunRow, Store, draw_id, only_match


class EarlierStudy(NamedTuple):
    id: str
    is_reported: bool  # its whole result has been worked out for the user
    is_cancelled: bool


def add_study(store: Store, arms: Sequence[Plan], carriers: Sequence[Plan], *, fingerprint: str) -> list[Plan]:
    """Store the arms and their carriers, all or none. Returns the arms with their ids and the study's."""
    with store.transaction():
        taken = _list_studies(store)
        while (study := STUDY_PREFIX + draw_id(arms[0])) in taken:
            pass
        store.database.query("INSERT OR REPLACE INTO studies (id, fingerprint) VALUES (?, ?)", study, fingerprint)
        stored = [store.add(replace(arm, study=replace(arm.arm, study=study))) for arm in arms]
        for carrier in carriers:
            _add_carrier(store, carrier, stored)
    return stored


def _list_studies(store: Store) -> dict[str, list[RunRow]]:
    """Each study's runs, by its id. The newest study comes first."""
    studies = defaultdict(list)
    for row in store.runs():
        if row.study:
            studies[row.study].append(row)
    return dict(studies)


def find_study(store: Store, fingerprint: str) -> EarlierStudy | None:
    """The latest study with these games and settings that was made in this store, and still has an arm."""
    studies = _list_studies(store)
    query = "SELECT id, reported FROM studies WHERE fingerprint = ? ORDER BY rowid DESC"
    for study, reported in store.database.query(query, fingerprint):
        if study in studies:
            states = {Ledger(store, row.run, jobs=row.jobs).state for row in studies[study]}
            by_user = any(store.is_cancelled(row.run) for row in studies[study])
            return EarlierStudy(
                study, is_reported=bool(reported), is_cancelled=by_user and states <= {"done", "cancelled"}
            )
    return None


def mark_reported(store: Store, study: str) -> None:
    """Until this is done, the same study is resumed, even if all its shots are in. A kill may have hidden them."""
    if store.database.query("SELECT 1 FROM studies WHERE id = ? AND NOT reported", study):  # the disk may be read-only
        store.database.query("UPDATE studies SET reported = 1 WHERE id = ?", study)


def names_a_study(store: Store, reference: str) -> bool:
    return store.resolve(reference).startswith(STUDY_PREFIX)


def load_arms(store: Store, reference: str) -> list[Plan]:
    """A study's arms in order, given its key, its id or the start of that. Of two imported copies, the later counts."""
    studies, wanted = _list_studies(store), store.resolve(reference)
    found = [study for study in studies if study.startswith(wanted)]
    study = only_match(found, reference, kind="study", kinds="studies")
    plans = [store.plan(row.run) for row in reversed(studies[study])]
    by_number = {plan.arm.number: plan for plan in plans}
    return [by_number[number] for number in sorted(by_number)]


def load_every_run(store: Store, reference: str) -> list[Plan]:
    """The run that is named, or all of a study's, with every copy of an arm that was imported."""
    if not names_a_study(store, reference):
        return [store.plan(reference)]
    return [store.plan(row.run) for row in _list_studies(store)[load_arms(store, reference)[0].arm.study]]


def load_plans(store: Store, references: Iterable[str]) -> list[Plan]:
    """The runs that are named. A study's id stands for all its arms."""
    plans = []
    for reference in references:
        plans += load_arms(store, reference) if names_a_study(store, reference) else [store.plan(reference)]
    return plans


def deliver_shots(store: Store, carrier: Plan, chunks: Iterable[tuple[Chunk, int, bytes]], *, job: int) -> None:
    """Store the shots of a carrier's job as those of its arms, and mark the job as collected in all of them."""
    by_run = defaultdict(list)
    for chunk, count, packed in chunks:
        run, own_chunk = locate_chunk(carrier, chunk)
        by_run[run].append((own_chunk, count, packed))
    with store.transaction():
        query = "SELECT run, job FROM shared_jobs WHERE carrier = ? AND carrier_job = ?"
        for run, own_job in store.database.query(query, carrier.run, job):
            store.add_shots(run, by_run[run], completing=own_job)
        store.add_shots(carrier.run, (), completing=job)


def delete_arm(store: Store, arm: Plan) -> None:
    """Delete an arm that has a carrier, and take its circuits out of every job that may yet be sent."""
    carrier, query = store.sender_of(arm), store.database.query
    with store.transaction():
        own = {job for (job,) in query("SELECT carrier_job FROM shared_jobs WHERE run = ?", arm.run)}
        store.delete(arm.run)
        if not query("SELECT 1 FROM shared_jobs WHERE carrier = ?", carrier.run):
            store.delete(carrier.run)
            return
        ledger, jobs = Ledger.of(store, carrier), list(carrier.jobs)
        owners = [cargo.run for cargo in carrier.carries for _ in range(cargo.circuits)]
        for record in (each for each in ledger.in_state("unsent", *STOPPED) if each.number in own):
            number, job = record.number, jobs[record.number]
            jobs[number] = replace(job, circuits=tuple(index for index in job.circuits if owners[index] != arm.run))
            for remote in record.remotes:
                if remote.status == "unknown":  # should it turn up, its result would no longer fit the job
                    ledger.update(remote, status="cancelled")
            if jobs[number].circuits:
                others = "carrier = ? AND carrier_job = ?"
                ((rest,),) = query(f"SELECT sum(share) FROM shared_jobs WHERE {others}", carrier.run, number)
                query(f"UPDATE shared_jobs SET share = share / ? WHERE {others}", rest, carrier.run, number)
            elif carrier.device:
                store.add_shots(carrier.run, (), completing=number)
                store.set_calibration(carrier.run, number, carrier.device)
        if tuple(jobs) != carrier.jobs:
            # A new id stops any process that still holds the old jobs, before it sends one.
            successor = store.add(replace(carrier, jobs=tuple(jobs))).run
            for table in "attempts", "collected", "schedules":
                query(f"UPDATE {table} SET run = ? WHERE run = ?", successor, carrier.run)
            query("UPDATE shared_jobs SET carrier = ? WHERE carrier = ?", successor, carrier.run)
            query("UPDATE runs SET cancelled = ? WHERE id = ?", store.is_cancelled(carrier.run), successor)
            store.delete(carrier.run)


def _add_carrier(store: Store, carrier: Plan, arms: Sequence[Plan]) -> None:
    numbers = {job.shared: number for number, job in enumerate(carrier.jobs)}
    carried = [arm for arm in arms if any(job.shared in numbers for job in arm.jobs)]
    cargo = tuple(CarriedArm(arm.run, len(arm.programs), len(arm.circuits)) for arm in carried)
    carrier = store.add(replace(carrier, carries=cargo))
    for arm in carried:
        for own_number, job in enumerate(arm.jobs):
            whole = carrier.jobs[numbers[job.shared]]
            # A provider that names no price gives no estimate, and then the arms pay by their circuits.
            share = job.seconds / whole.seconds if whole.seconds else len(job.circuits) / len(whole.circuits)
            store.database.query(
                "INSERT INTO shared_jobs (run, job, carrier, carrier_job, share) VALUES (?, ?, ?, ?, ?)",
                *(arm.run, own_number, carrier.run, numbers[job.shared], share),
            )
