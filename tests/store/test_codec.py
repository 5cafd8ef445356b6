"""The stored form of a plan holds every field, and reads what earlier versions wrote."""

import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import MISSING, fields, is_dataclass, replace
from fractions import Fraction

import pytest

from qhw.config import Config
from qhw.devices.device import Device, Gate, Qubit
from qhw.devices.measured import Adjustment, Measured
from qhw.planning.plan import Arm, CarriedArm, Job, Plan, Slot
from qhw.program.affine import Affine
from qhw.program.ops import Op
from qhw.program.parts import Game, Measurement, Part, Program
from qhw.program.support import AffineSupport, Case
from qhw.program.tables import ListedSupport
from qhw.store.codec import decode_plan, encode_plan
from tests.support import ROOT

# No field here has its default, so one that the codec drops cannot come back by chance.
OP = Op("measure", (1,), move=3, bit=0, angles=(0.5,), when=((0, 1),))
PART = Part(
    wires=("square 1", "square 2"),
    ops=(OP,),
    measurements=(Measurement(3, "2", repeats=0),),
    support=AffineSupport((Case(((0, 1),), Affine(2, 1, (2,))),)),
    key={"squares": [1, 2]},
    corrections=((1, 1),),
    recorded=((0, 1),),
    branch=((1, 0),),
    weight=Fraction(1, 3),
    assumed=2,
    pinned=True,
    spare_wires=1,
)
SLOT = Slot(0, 1, (10, 20), (OP,), rounds=2, between_rounds=(OP,), twirled_rounds=2, decoupled=True, test="reset")
SLOT = replace(SLOT, copy=2, splits=3)
PLAN = Plan(
    run="20300102-abcdef",
    created="2030-01-02T03:04:05+00:00",
    origin="hardware",
    backend="acme_one",
    config=Config(backend="acme_one", seed=7, avoid_qubits=(1, 2), pack=3, label="all of it"),
    versions={"qhw": "1"},
    programs=(
        Program(
            game=Game("q3t", "a game", "game.yaml", {"finish": False}, ("measure 2",)),
            content="abc",
            parts=(PART, replace(PART, support=ListedSupport(2, (1, 2), (Fraction(1, 4), Fraction(3, 4))))),
            notes=("a note",),
            warnings=("a warning",),
            purpose="certify",
        ),
    ),
    circuits=((SLOT,),),
    jobs=(Job((0,), 1, 20, seconds=3.0, max_seconds=4, shared=5),),
    device=Device(
        name="acme_one",
        calibrated="2030-01-01",
        operations=("cz", "measure"),
        rep_delay_seconds=1e-4,
        dt_seconds=4e-9,
        qubits=(
            Qubit(1e-4, 2e-4, (0.01, 0.02), (1, 2), init_error=0.03, precession_hz=-5e3, precession_spread_hz=2e3),
        ),
        gates=(Gate("cz", (0, 1), 0.004, 5e-8),),
        delay_step_seconds=None,
        measured=Measured(
            "20300101-abcdef", (Adjustment("cz", (0, 1), 0.004, 0.1),), (1,), ("reset",), has_precession=True
        ),
        rep_delay_range_seconds=(0.0, 5e-4),
        usual_rep_delay_seconds=2.5e-4,
    ),
    instance={"crn": "an id"},
    notes=("another note",),
    provider="acme",
    auto_rule=3,
    variants=4,
    study=Arm("study-20300102-abcdef", 1, 2, {"verify": True}),
    carries=(CarriedArm("20300102-000000", 1, 2),),
    released=1,
)
PLAN = replace(PLAN, later_devices={0: replace(PLAN.device, calibrated="2030-01-03")})


def fields_left_at_their_defaults(value):
    """Search a record and all that it holds."""
    if is_dataclass(value):
        defaults = {
            each.name: each.default if each.default_factory is MISSING else each.default_factory()
            for each in fields(value)
            # A support's kind is a constant, copies are chosen on reading, and `joined` ends with placement.
            if each.name not in ("kind", "chosen", "joined")
        }
    elif hasattr(value, "_fields"):
        defaults = dict.fromkeys(value._fields, MISSING) | value._field_defaults
    elif isinstance(value, tuple):
        return {name for item in value for name in fields_left_at_their_defaults(item)}
    else:
        return set()
    found = set()
    for name, default in defaults.items():
        if getattr(value, name) == default:
            found.add(f"{type(value).__name__}.{name}")
        found |= fields_left_at_their_defaults(getattr(value, name))
    return found


def test_the_example_sets_every_field():
    """If this fails for a new field, add the field to the codec, and give it a value in PLAN."""
    assert fields_left_at_their_defaults(PLAN) == set()
    plain = replace(PLAN, notes=(), circuits=((replace(PLAN.circuits[0][0], ops=(OP._replace(when=()),)),),))
    assert fields_left_at_their_defaults(plain) == {"Plan.notes", "Op.when"}


def test_every_field_survives_a_round_trip():
    decoded = decode_plan(json.loads(json.dumps(encode_plan(PLAN))))
    assert decoded.config.model_dump() == PLAN.config.model_dump()
    assert replace(decoded, config=PLAN.config) == PLAN


@pytest.mark.parametrize("key", sorted(Config.model_fields))
def test_a_plan_of_format_1_whose_config_lacks_a_key_gets_its_default(key):
    with closing(sqlite3.connect(f"file:{ROOT}/tests/fixtures/store-1.sqlite?immutable=1", uri=True)) as connection:
        (blob,) = connection.execute("SELECT plan FROM runs").fetchone()
    stored = json.loads(zlib.decompress(blob))
    stored["config"].pop(key, None)
    assert getattr(decode_plan(stored).config, key) == getattr(Config(), key)
