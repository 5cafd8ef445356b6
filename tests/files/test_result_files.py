"""Result files as people really save them. Bit 0 and bit 1 are told apart in every one."""

import importlib
import io
import json
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from ibm_quantum_schemas.common import CompressedTensorModel, TensorModel
from qiskit.primitives import BitArray, DataBin, SamplerPubResult
from qiskit.result import Result
from qiskit_ibm_runtime import RuntimeEncoder
from qiskit_ibm_runtime.decoders.executor.decoder import AVAILABLE_DECODERS

import qhw
from qhw import limits
from qhw._util.advice import use_spelling
from qhw.cli.terminal import ShellSpelling
from qhw.files.results import Selection, open_result, parse_bit_order
from tests.execution.test_reconcile import npy, primitive, with_array

PAIR = {"rules": "q3t", "finish": False, "moves": ["measure 5 = white", "cnot 1 5", "measure 1"]}
COUNTS = {"00": 41, "11": 52, "01": 7}
MIRRORED = {"00": 41, "11": 52, "10": 7}
BOARDS = {"W../.W./...": 41, "B../.B./...": 52, "B../.W./...": 7}
MEMORY = ["00", "11", "11", "01"]
ROWS = [[0, 0], [1, 1], [1, 1], [1, 0]]
BITS = np.repeat(np.array([[0, 0], [1, 1], [1, 0]], dtype=bool), [41, 52, 7], axis=0)


def saved(content):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    Path("result").write_bytes(content.encode() if isinstance(content, str) else content)
    return "result"


def read(content, **choices):
    """The file's counts, written in Qiskit's order."""
    bits = open_result(saved(content)).read(Selection(2, **choices)).bits
    return Counter("".join(map(str, row[::-1].astype(int))) for row in bits)


def refusal(content, **choices):
    """The message, as a user of the command line gets it."""
    with use_spelling(ShellSpelling()), pytest.raises(qhw.InputError) as error:
        read(content, **choices)
    return str(error.value)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return file.getvalue()


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def patched_directory(data, offset, field):
    start = data.index(b"PK\x01\x02") + offset
    return data[:start] + field + data[start + len(field) :]


def experiment(*, shots=100, success=True, header=None, **data):
    data = data or {"counts": {"0x0": 41, "0x3": 52, "0x1": 7}}
    return {"shots": shots, "success": success, "header": header or {"creg_sizes": [["c", 2]]}, "data": data}


def encoded(value):
    return json.dumps(value, cls=RuntimeEncoder)


def executor(version, tensors, **fields):
    model = importlib.import_module(f"ibm_quantum_schemas.executor.version_{version[1:].replace('.', '_')}")
    tensor = CompressedTensorModel if version == "v2.0" else TensorModel
    results = {name: tensor.from_numpy(bits) for name, bits in tensors.items()}
    item = {"results": results, "metadata": None if version == "v0.1" else {}}
    return model.QuantumProgramResultModel(data=[item], metadata={"chunk_timing": []}, **fields).model_dump_json()


BIT_ARRAY = BitArray.from_bool_array(BITS, order="little")
INFO = {"id": "abc", "backend": "ibm_example", "program": {"id": "sampler"}, "params": {"pubs": []}}
BRAKET = {"braketSchemaHeader": {"name": "braket.task_result.gate_model_task_result"}, "measuredQubits": [0, 1]}

WITH_COUNTS = {
    "errors null": {"counts": COUNTS, "errors": None},
    "own schema": {"schema_version": "v2.0", "counts": COUNTS},
    "counts beside qubits": {"counts": COUNTS, "measuredQubits": [0, 1]},
    "own key": {"title": "pair", "raw_counts": COUNTS},
    "own results": {"results": [{"name": "pair", "data": {"histogram": COUNTS}}]},
    "among lookalikes": {
        "run": {"hardware": COUNTS, "probabilities": {"00": 0.5, "11": 0.5}, "layout": {"0": 4, "1": 5, "2": 6}},
        "coupling_map": [[0, 1], [1, 0]],
        "expected": ["00", "11"],
    },
    "counts before others": {"ideal": {"00": 50, "11": 50}, "counts": COUNTS},
    "pairs": list(COUNTS.items()),
    "records": [{"bitstring": key, "count": count} for key, count in COUNTS.items()],
    "lists side by side": {"outcomes": list(COUNTS), "counts": list(COUNTS.values())},
    "pandas columns": {"state": dict(enumerate(COUNTS)), "n": dict(enumerate(COUNTS.values()))},
    "dumped twice": json.dumps(json.dumps(COUNTS)),
    "counter": repr(Counter(COUNTS)),
    "numpy": repr({np.str_(key): np.int64(count) for key, count in COUNTS.items()}),
    "pennylane": "{'00': tensor(41, requires_grad=True), '11': array(52), '01': tensor(7)}",
    "defaultdict": f"defaultdict(<class 'int'>, {COUNTS})",
    "tuple keys": "Counter({(0, 0): 41, (1, 1): 52, (1, 0): 7})",
    "labelled": f"My results\nTotal counts are: {COUNTS}\n",
    "assigned": "counts = {\n  '00': 41,  # both white\n  '11': 52,\n  '01': 7,\n}",
    "curly quotes": "{\u201c00\u201d: 41, \u201c11\u201d: 52,\xa0\u201c01\u201d: 7}",
    "powershell": repr(Counter(COUNTS)).encode("utf-16"),
    "csv": "outcome,n\n'00',41\n'11',52\n'01',7\n",
    "csv without header": "00,41\n11,52\n01,7",
    "csv from excel": '\ufeffsep=;\r\nPair\r\n;\r\nN;State\r\n41,0;="00"\r\n52,0;="11"\r\n7,0;="01"\r\n100;Total\r\n',
    "csv from a series": ",0\n00,41\n11,52\n01,7",
    "csv from a frame": ",bitstring,count,probability\n0,00,41,0.41\n1,11,52,0.52\n2,01,7,0.07",
    "csv along a row": "00,11,01\n41,52,7",
    "csv of bits and counts": "q1,q0,count\n0,0,41\n1,1,52\n0,1,7",
    "colons": "00: 41\n11: 52\n01: 7",
    "spaces": "  41 00\n  52 11\n   7 01",
    "one pub": encoded(SamplerPubResult(DataBin(meas=BIT_ARRAY))),
    "bit array in own json": encoded({"job": "abc", "shots": BIT_ARRAY}),
    "encoded result": encoded(Result.from_dict({"success": True, "results": [experiment()]})),
    "a register for each bit": {" ".join(key): count for key, count in COUNTS.items()},
    "fenced": f"```json\n{json.dumps(COUNTS)}\n```\n",
    "quoted": {"00": "41", "11": "52.0", "01": "7"},
    "stated order": {"bit_order": "big-endian", "counts": MIRRORED},
    "iqm": [{"measurement_keys": ["c_2_0_0", "c_2_0_1"], "counts": MIRRORED}],
    "iqm backwards": {"measurement_keys": ["c_2_0_1", "c_2_0_0"], "counts": COUNTS},
    "iqm with one key": {"measurement_keys": ["m"], "counts": MIRRORED},
    "iqm's keys above the counts": {"measurement_keys": ["c_2_0_0", "c_2_0_1"], "result": {"histogram": MIRRORED}},
    "iqm's keys in camel case": {"measurementKeys": ["1", "0"], "counts": [COUNTS]},
    "braket's attributes": {"measured_qubits": [0, 1], "measurement_counts": MIRRORED},
    "rows beside counts": {"outcomes": [[0, 0], [1, 1], [1, 0]], "counts": [41, 52, 7]},
    "counts before unnamed rows": {"hardware": COUNTS, "flips": ROWS},
    "as cirq and pytket are told to print": repr(Counter(map(tuple, BITS.astype(np.int8)))),
    "npz of np.unique": npz(**dict(zip(("rows", "counts"), np.unique(BITS, axis=0, return_counts=True), strict=True))),
    "npz of strings": npz(outcomes=list(COUNTS), counts=list(COUNTS.values())),
    "zip": zipped({"job-abc-info.json": INFO, "job-abc-result.json": primitive(meas=BITS), "notes.txt": "good"}),
    "zip from a mac": zipped({"a/": "", "a/n.json": COUNTS, "__MACOSX/a/._n.json": b"\0\5", "a/.DS_Store": b"\0"}),
}

WITH_SHOTS = {
    "memory": MEMORY,
    "memory in own json": {"backend": "ibm_example", "memory": MEMORY},
    "rows": {"samples": ROWS},
    "printed array": repr(np.array(ROWS, dtype=np.uint8)),
    "lines": "\n".join(MEMORY),
    "numbered lines": "shot,bitstring\n1,00\n2,11\n3,11\n4,01",
    "columns": "0,0\n1,1\n1,1\n1,0",
    "columns named backwards": "c[1],c[0],shot\n0,0,1\n1,1,2\n1,1,3\n0,1,4",
    "columns from pandas": ",0,1\n0,False,False\n1,True,True\n2,True,True\n3,True,False",
    "columns from savetxt": "\n".join(f"{a:.18e} {b:.18e}" for a, b in ROWS),
    "rows under any key": {"ro": ROWS, "coupling_map": [[0, 1], [1, 0]]},
    "iqm": [{"c_2_0_1": [[b] for _, b in ROWS], "c_2_0_0": [[a] for a, _ in ROWS]}],
    "iqm as a table": "c_2_0_1,c_2_0_0\n0,0\n1,1\n1,1\n0,1",
    "a list for each bit": {"alice": [a for a, _ in ROWS], "bob": [b for _, b in ROWS]},
    **{f"npy of {kind}": npy(np.array(ROWS, dtype=kind)) for kind in ("bool", "uint8", ">i8", "float32")},
    **{f"npy of {kind}": npy(np.array(MEMORY, dtype=kind)) for kind in "SU"},
    **{f"npy shaped {shape}": npy(np.reshape(ROWS, shape)) for shape in [(4, 1, 2), (1, 4, 2)]},
    "npy by columns": npy(np.asfortranarray(ROWS)),
    "npz": npz(arr_0=ROWS, seed=1, matrix=np.full((2, 2), 0.5), settings={"pickled": True}),
    "braket": BRAKET | {"measurements": ROWS},
    "braket out of order": BRAKET | {"measurements": [row[::-1] for row in ROWS], "measuredQubits": [7, 2]},
}

REFUSED = [
    ("probabilities, not shots", {"quasi_dists": [{"0": 0.41, "3": 0.52, "1": 0.07}], "metadata": [{"shots": 100}]}),
    ("probabilities, not shots", {"00": 1.0}),
    ("probabilities, not shots", {"states": ["00", "11"], "probabilities": [0.5, 0.5]}),
    ("probabilities, not shots", "state,Probability (%)\n00,50\n11,50"),
    ("probabilities, not shots", "00,0.5\n11,0.5"),
    ("probabilities, not shots", BRAKET | {"measurementProbabilities": {"00": 0.5, "11": 0.5}}),
    ("expectation values", encoded(DataBin(evs=np.ones(1), stds=np.ones(1)))),
    ("job-abc-result.json", INFO),
    ("more than the 2 bits", {"results": [experiment(counts={"0x0": 50, "0xf8": 50})]}),
    ("more than the 2 bits", {"results": [experiment(counts={"0xf8": 100}, header={"memory_slots": 2})]}),
    ("its memory 1", {"results": [experiment(counts={"0x0": 100}, memory=["0x0"])]}),
    ("its memory 4", {"counts": COUNTS, "memory": MEMORY}),
    ("different outcomes", {"results": [experiment(shots=1, counts={"0x0": 1}, memory=["0x3"])]}),
    ("states 101 shots", {"results": [experiment(shots=101)]}),
    ("do not name its 2 bits", BRAKET | {"measurements": ROWS, "measuredQubits": [0]}),
    ('"success": false', {"results": [experiment(success=False)]}),
    ('"success": false', {"success": False, "results": [experiment()]}),
    ('"success": false', {"success": False, "counts": COUNTS}),
    ('"success": false', {"success": False, "ro": ROWS}),
    ("header of its array", with_array(npy(np.zeros((3, 2), dtype=np.uint8)).replace(b"), }", b",   "))),
    ("is a number", "{0: 41, 11: 52, 1: 7}"),
    ("is a number", {"0": 41, "3": 52, "1": 7}),
    ("is a number", [0, 3, 3, 1]),
    ("is a number", "outcome,count\n0,41\n1,7\n2,1\n3,52"),
    ("leading zeros", "outcome,count\n0,41\n11,52\n1,7"),
    ("leading zeros", "0\n11\n11\n1"),
    ("turned into a number", "outcome,count\n1.01E+15,41"),
    ("in quotes", "{00: 41, 01: 7}"),
    ("may be a fraction", "outcome;count\n00;1.041\n11;52"),
    ("line 2: it has more cells", "outcome,count\n00,1,041\n11,52"),
    ('line 2: the count ""', "outcome,count\n00,\n11,"),
    ('line 2, column "q1": "" is not a bit', "q0,q1\n0,\n1,"),
    ("line 2, column", "bitstring\n#N/A\n00\n11"),
    ("line 1, column 1", "0O,41\n11,52\n01,7"),
    ("line 3: the outcome", "outcome,count\n00,41\n00,52"),
    ("this total", "outcome,count\n00,41\nTotal,100"),
    ("may be counts or shots", "0,1\n1,1"),
    ("were not printed", "array([[0, 0], ..., [1, 1]])"),
    ("not plain data", "{'00': open('touched', 'w')}"),
    ("probabilities, not shots", {"00": "0.5", "11": "0.5"}),
    ("whole number of shots", {"00": "1.024"}),
    ("from Cirq", {"cirq_type": "ResultDict", "records": {"m": {"packed_digits": "3e", "shape": [4, 1, 2]}}}),
    ("from Cirq", "m=0111, 0110\n"),
    ("from Cirq", "q(0)=0111\nq(1)=0110"),
    ("from Cirq", "cirq.ResultDict(params=cirq.ParamResolver({}), records={'m': np.array([[[1, 1]]])})"),
    ("from pytket", "BackendResult(q_bits={}, c_bits={c[0]: 0}, counts=None, shots=[[128]])"),
    ("from pytket", {"qubits": [], "bits": [["c", [0]]], "shots": {"width": 1, "array": [[0], [0]]}}),
    ("do not name its 2 bits", {"measurement_keys": ["c_3_0_0", "c_3_0_1", "c_3_0_2"], "counts": COUNTS}),
    ("is not a bit", {"c_2_0_0": [[0], [1]], "c_2_0_1": [[0]]}),
    ("pickled", npy(np.array(COUNTS))),
    ("pickled", npz(counts=COUNTS)),
    ("pack bits in different orders", npy(np.packbits(ROWS, axis=1))),
    ("save its transpose", npy(np.transpose(ROWS))),
    ("is a number", npy(np.array([0, 3, 3, 1]))),
    ("cut short", npy(np.array(ROWS))[:-1]),
    ("limit of 64 MiB", npy(np.array(ROWS)).replace(b"(4, 2), }       ", b"(40000000, 2), }")),
    ("another zip", zipped({"inner.zip": zipped({"n.json": COUNTS})})),
    ("no -result.json", zipped({"job-abc-info.json": INFO})),
    ("save the sheet as CSV", zipped({"[Content_Types].xml": ""})),
    ("damaged or cut short", zipped({"n.json": COUNTS})[:-30]),
    ("damaged or cut short", patched_directory(zipped({"n.json": " " * 10**6}), 24, b"\1\0\0\0")),
    ("unpacks past the limit", patched_directory(zipped({"n.json": COUNTS}), 24, b"\0\0\0\x40")),
    ("is encrypted", patched_directory(zipped({"n.json": COUNTS}), 8, b"\1")),
    ("unusual way", zipped({"n.json": COUNTS}, zipfile.ZIP_BZIP2)),
    ("1,000 members", zipped({f"{number}.json": "" for number in range(1001)})),
]


@pytest.mark.parametrize("form", WITH_COUNTS)
def test_counts_are_found(form):
    assert read(WITH_COUNTS[form]) == COUNTS


@pytest.mark.parametrize("form", WITH_SHOTS)
def test_shots_are_found_and_keep_their_order(form):
    assert open_result(saved(WITH_SHOTS[form])).read(Selection(2)).bits.tolist() == ROWS


@pytest.mark.parametrize(("said", "content"), REFUSED, ids=[said for said, _ in REFUSED])
def test_a_refusal_names_its_cause(said, content):
    assert said in refusal(content)
    assert [path.name for path in Path().iterdir()] == ["result"]


def test_counts_that_look_like_bits_or_have_a_thousands_separator():
    assert read("00,10\n01,11") == {"00": 10, "01": 11}
    assert read('outcome,count\n00,"1,041"\n01,7') == {"00": 1041, "01": 7}


@pytest.mark.parametrize("version", AVAILABLE_DECODERS)
def test_every_executor_schema_that_the_client_reads(version):
    flips = np.array([[[0, 1]], [[1, 1]]], dtype=bool)
    assert read(executor(version, {"c": BITS})) == COUNTS
    assert read(executor(version, {"c": BITS.reshape(2, 50, 2) ^ flips, "measurement_flips.c": flips})) == COUNTS
    assert "sweep" in refusal(executor(version, {"c": BITS.reshape(2, 50, 2)}))
    assert '"v9.0"' in refusal(executor(version, {"c": BITS}).replace(version, "v9.0"))


def test_gate_twirling_has_randomisations_but_no_flips():
    twirled = {"passthrough_data": {"post_processor": {"twirling": True}}}
    assert read(executor("v1.1", {"c": BITS.reshape(2, 50, 2)}, **twirled)) == COUNTS
    assert "sweep" in refusal(executor("v1.1", {"c": BITS.reshape(2, 2, 25, 2)}, **twirled))


@pytest.mark.parametrize(
    ("content", "listed"),
    [
        ([{"counts": MIRRORED}, {"counts": COUNTS}], '2 is "[1].counts"'),
        ([{}, COUNTS], '2 is "[1]"'),
        ({"ideal": MIRRORED, "device": COUNTS}, '1 is "ideal", 2 is "device"'),
        (f"{json.dumps(MIRRORED)}\n{json.dumps(COUNTS)}\n", "2 circuits"),
        (zipped({"b-result.json": COUNTS, "a-result.json": "{"}), '2 is "b-result.json"'),
        ({"success": False, "results": [experiment(success=False), experiment()]}, "2 circuits"),
    ],
    ids=["wrapped", "one empty", "named", "json lines", "zip", "one failed"],
)
def test_several_circuits_are_listed(content, listed):
    assert listed in refusal(content)
    assert "--circuit" in refusal(content, circuit=3)
    assert read(content, circuit=2) == COUNTS


def test_groups_of_bits():
    two = {f"{key} 00": count for key, count in COUNTS.items()}
    assert "--register left or --register right" in refusal(two)
    assert read(two, register="left") == read(two, register="1") == COUNTS
    assert read(two, register="left", bit_order="left") == MIRRORED
    assert read(two, register="right") == {"00": 100}
    assert read(two, register="all") == {f"{key}00": count for key, count in COUNTS.items()}
    assert "--register 1 to --register 3" in refusal({"1 01 11": 5})
    assert read({"1 01 11": 5}, register="2") == {"01": 5}


def test_an_unused_register_on_the_left_needs_no_flag():
    counts = saved({f"00 {key}": count for key, count in COUNTS.items()})
    assert qhw.reconcile(PAIR, counts, bits="1,5").games[0].boards == BOARDS


@pytest.mark.parametrize(
    "content",
    [
        {"c": {"00": 1}, "meas": {"01": 1}},
        "c,meas\n00,01",
        {"measurement_keys": ["meas_2_1_0", "c_1_0_0", "meas_2_1_1"], "counts": {"100": 1}},
        npz(c=[[0, 0]], meas=[[1, 0]]),
    ],
    ids=["json", "csv", "iqm", "npz"],
)
def test_registers_that_the_user_has_named(content):
    assert '"meas"' in refusal(content)
    assert read(content, register="meas") == {"01": 1}


def test_the_bit_order_is_applied_and_noted(cli, write):
    run = cli("reconcile", write(PAIR), saved(MIRRORED), "--bits", "1,5", "--bit-order", "PennyLane", "--json").json
    assert run["games"][0]["boards"] == BOARDS
    assert "bit 0 is on the left" in " ".join(run["notes"])
    assert qhw.reconcile(PAIR, "result", bits=[1, 5], bit_order="left").games[0].boards == BOARDS
    assert "bit 0 was taken to be on the right" in cli("reconcile", "game.yaml", "result", "--bits", "1,5").out
    assert "--bit-order" in cli("reconcile", "game.yaml", "result", "--bit-order", "up", code=2).err


def test_spellings_of_the_bit_order():
    right = ["Qiskit", "little", "Little Endian", "little_endian", "q0-right", "qubit 0 on the right", "msb-first"]
    left = ["LEFT", "braket", "cirq", "big-endian", "bit0-left", "q0_first", "lsb-first", "left-to-right"]
    assert set(map(parse_bit_order, right)) == {"right"}
    assert set(map(parse_bit_order, left)) == {"left"}


def test_a_file_that_numbers_its_bits_is_not_overruled():
    assert "leave out --bit-order" in refusal(primitive(c=BITS), bit_order="left")
    assert "leave out --bit-order" in refusal({"0x1": 5}, bit_order="left")
    assert "leave out --bit-order" in refusal("q0,q1\n1,0\n1,0", bit_order="right")
    assert read(WITH_SHOTS["braket"], bit_order="left") == Counter(MEMORY)
    assert read([row[::-1] for row in ROWS], bit_order="right") == Counter(MEMORY)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"shots": 200, "counts": COUNTS}, "states 200 shots, but holds 100"),
        ({"counts": COUNTS, "ideal": MIRRORED}, 'Circuit 1 of 2 was read ("counts")'),
        ("outcome,count\n10,5\n11,7", "leading zeros"),
        ("basis,outcome\nz,00\nx,01", 'whatever column "basis" says'),
        ({"0011": 5}, "after bit 1 were ignored"),
    ],
)
def test_a_doubt_is_noted(content, said):
    assert said in " ".join(qhw.reconcile(PAIR, saved(content), bits="1,5").notes)


@pytest.mark.parametrize(("limit", "form"), [("TABLE_CELLS", "csv"), ("PRINTED_BYTES", "counter")])
def test_the_limits_on_text(monkeypatch, limit, form):
    monkeypatch.setattr(limits, limit, 5)
    assert any(words in refusal(WITH_COUNTS[form]) for words in ("limit of 5 cells", "read only up to"))


def test_standard_input(cli, write, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(WITH_COUNTS["zip"])))
    assert cli("reconcile", write(PAIR), "-", "--bits", "1,5", "--json").json["games"][0]["boards"] == BOARDS
    sys.stdin.close()
    assert "standard input is closed" in cli("reconcile", "game.yaml", "-", code=2).err
    monkeypatch.setattr("sys.stdin", None)
    assert "standard input is closed" in cli("check", "-", code=2).err
