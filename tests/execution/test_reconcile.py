"""Results from elsewhere. Each form is written by IBM's own encoder, where it has one."""

import base64
import io
import json
import zlib
from collections import Counter

import numpy as np
import pytest
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import RuntimeEncoder

import qhw
from tests.support import ALL_NINE, AUTHORS_SAMPLE, CIRCUITS, SECOND_CHANCE, assert_fits, q3t

# Nine squares, so more than a byte, and no shot reads the same backwards.
SHOTS = np.array([[0, 0, 0, 1, 1, 0, 1, 0, 1]] * 5 + [[1, 0, 0, 1, 0, 1, 1, 0, 0]] * 2, dtype=bool)
BOARDS = {"WWW/BBW/BWB": 5, "BWW/BWB/BWW": 2}
WORDS = [int(row @ (1 << np.arange(9))) for row in SHOTS]


def primitive(**registers):
    data = DataBin(**{name: BitArray.from_bool_array(bits, order="little") for name, bits in registers.items()})
    return json.dumps(PrimitiveResult([SamplerPubResult(data)]), cls=RuntimeEncoder)


def download(**registers):
    results = {name: CompressedTensorModel.from_numpy(bits) for name, bits in registers.items()}
    item = {"results": results, "metadata": {}}
    return QuantumProgramResultModel(data=[item], metadata={"chunk_timing": []}).model_dump_json()


def legacy(counts, sizes):
    return json.dumps({"results": [{"data": {"counts": counts}, "header": {"creg_sizes": sizes}}]})


def deflated(data):
    return base64.b64encode(zlib.compress(data)).decode()


def with_array(data):
    document = json.loads(primitive(c=SHOTS))
    field = document["__value__"]["pub_results"][0]["__value__"]["data"]["__value__"]["fields"]["c"]
    field["__value__"]["array"]["__value__"] = deflated(data)
    return json.dumps(document)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


FORMS = {
    "binary counts": lambda: json.dumps(Counter(f"{word:09b}" for word in WORDS)),
    "printed counts": lambda: str(dict(Counter(f"{word >> 4:05b} {word % 16:04b}" for word in WORDS))),
    "hex counts": lambda: json.dumps({"counts": Counter(map(hex, WORDS))}),
    "legacy": lambda: legacy(Counter(map(hex, WORDS)), [["c", 9]]),
    "rest": lambda: json.dumps({"results": [{"data": {"c": {"samples": list(map(hex, WORDS)), "num_bits": 9}}}]}),
    "primitive": lambda: primitive(meas=SHOTS),
    "download": lambda: download(c=SHOTS),
    "twirled": lambda: download(**{"c": ~SHOTS[None], "measurement_flips.c": np.ones((1, 1, 9), dtype=bool)}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_and_stored_as_a_run(cli, write, form):
    document = cli("reconcile", write(q3t()), write(FORMS[form](), "result.json"), "--json").json
    assert (document["origin"], document["games"][0]["boards"]) == ("imported", BOARDS)
    assert cli("show", "latest", "--json").json == document


@pytest.mark.parametrize(
    "form",
    [
        lambda: primitive(other=~SHOTS, board=SHOTS),
        lambda: download(other=~SHOTS, board=SHOTS),
        lambda: legacy(Counter(hex(word << 2 | 1) for word in WORDS), [["other", 2], ["board", 9]]),
    ],
)
def test_one_of_several_registers(cli, write, form):
    files = write(q3t()), write(form(), "result.json")
    assert "--register" in cli("reconcile", *files, code=2).err
    assert cli("reconcile", *files, "--register", "board", "--json").json["games"][0]["boards"] == BOARDS


@pytest.mark.parametrize("feed_forward", [False, True])
def test_a_compiled_circuit_that_ran_in_a_notebook(write, feed_forward):
    (circuit,) = qhw.compile(AUTHORS_SAMPLE, feed_forward=feed_forward).values()
    result = AerSimulator().run(circuit, shots=500, seed_simulator=1).result()
    file = write(json.dumps(result.to_dict(), default=str), "result.json")
    (game,) = qhw.reconcile(AUTHORS_SAMPLE, file, feed_forward=feed_forward).games
    assert (game.impossible, game.kept) == (0, 500)
    assert_fits(game.boards, qhw.exact(AUTHORS_SAMPLE)[0].boards)


def test_bits_from_another_circuit_take_the_record_as_given(cli, write):
    counts = write(json.dumps({"0" * 10: 40, "1" * 10: 30, "0" + "1" * 9: 2, "0000010000": 28}), "ghz.json")
    (game,) = cli("reconcile", ALL_NINE, counts, "--bits", "1,2,3,4,5,6,7,8,9", "--json").json["games"]
    assert (game["impossible"], game["filtered"]["verdicts"]) == (28, {"white": 40, "black": 32})
    assert game["boards"]["WWW/WBW/WWW"] == 28
    cli("compare", "latest")


@pytest.mark.parametrize(
    ("game", "flags", "said"),
    [
        (SECOND_CHANCE, [], "its shots have 2 bits, and the circuit"),
        (SECOND_CHANCE, ["--bits", "1"], "needs the reading of square 5 at move 3"),
        (SECOND_CHANCE, ["--bits", "1,1"], "listed twice"),
        (SECOND_CHANCE, ["--bits", "1,9"], "which reads 1 and 5"),
        (CIRCUITS / "paper-table-1.yaml", [], "--feed-forward"),
    ],
)
def test_a_result_that_does_not_suit_its_game(cli, write, game, flags, said):
    assert said in cli("reconcile", game, write('{"01": 3}', "counts.json"), *flags, code=2).err


HOSTILE = {
    "passes the limit": lambda: '{"000000000": 1e15}',
    "whole number": lambda: '{"000000000": 0.5}',
    "different lengths": lambda: '{"0": 1, "01": 1}',
    "given twice": lambda: '{"0": 1, "0": 2}',
    "no shots": lambda: "{}",
    "none of the forms": lambda: '["heads", "tails"]',
    "error message from IBM": lambda: '{"errors": [{"code": 1}]}',
    "nested too deeply": lambda: "[" * 100_000,
    "not valid JSON": lambda: primitive(c=SHOTS)[:200],
    "inflate past the limit": lambda: with_array(bytes(70 * 2**20)),
    "holds pickled objects": lambda: with_array(npy(np.array([[print, print]], dtype=object))),
    "empty or cut short": lambda: with_array(npy(np.zeros((9, 2), dtype=np.uint8))[:-3]),
}


@pytest.mark.parametrize("said", HOSTILE)
def test_a_bad_result_is_refused_and_nothing_is_stored(cli, write, said):
    message = cli("reconcile", write(q3t()), write(HOSTILE[said](), "result.json"), code=2).err
    assert message.startswith("result.json: ")
    assert said in message
    assert not cli("runs", "--json").json["runs"]
