import pytest

from qhw.config import Config, load_config
from tests.support import ROOT, SECOND_CHANCE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_people_save_it(write, encoding):
    text = "Backend : Fake-Kingston \r\nSHOTS: 10,000\r\nfeed-forward: Yes\r\n"
    text += "pack: AUTO\r\navoid qubits: 3, 16-17\r\nlabel:\r\n"
    expected = Config(backend="fake_kingston", shots=10_000, feed_forward=True, avoid_qubits=(3, 16, 17))
    assert load_config(write(text.encode(encoding)), {}) == expected


@pytest.mark.parametrize("flag", [["--no-verify"], ["--verify", "false"], ["--verify=False"]])
def test_flags_override_the_file(cli, write, flag):
    cli("run", SECOND_CHANCE, "--config", write("shots: 10\nverify: true\nlabel: Monday"), "--shots", "1e2", *flag)
    config = cli("status", "latest", "--json").json["config"]
    assert (config["shots"], config["verify"], config["label"]) == (100, False, "Monday")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shot: 5", 'c.yaml:1: unknown key "shot"; did you mean "shots"?'),
        ("\nshots: 0", 'c.yaml:2: shots: "0" must be greater than or equal to 1'),
        ("shots: 1e12", "less than or equal to 100000000"),
        ("shots: 4.000", "ambiguous"),
        ("shots: true", 'shots: "true" must be a valid integer'),
        ("max_qpu_seconds: nan", "finite"),
        ("history: stear", "'steer', 'postselect' or 'ignore'"),
        ("pack: 0", '"auto" or a number'),
        ("backend: fake_kingstn", 'did you mean "fake_kingston"?'),
        ("backend: fake_manila\navoid_qubits: [9]", "has no qubit 9"),
        ("- shots", "one mapping"),
        ("backend: kingston", '"fake_kingston", which is simulated'),
        ("avoid_qubits: 9-3", "such as 3,17,20-23"),
        ("layout_from: nothing", "layout_from: no stored run"),
        ("scheduler: a b", "tcp://HOST:PORT"),
    ],
)
def test_a_bad_config_gets_its_reason(cli, write, text, message):
    assert message in cli("run", SECOND_CHANCE, "--config", write(text, "c.yaml"), code=2).err


def test_a_bad_flag_is_named(cli):
    assert cli("run", SECOND_CHANCE, "--max-qpu-seconds", "lots", code=2).err.startswith(
        '--max-qpu-seconds: "lots" must be'
    )


@pytest.mark.parametrize("template", ["token: {}", "API-Key: {}", "ibm:\n  apikey: {}", "account: {}"])
def test_a_config_with_a_key_is_refused_without_repeating_it(cli, write, template):
    key = "madeUp0-" * 5 + "key4"
    message = cli("run", SECOND_CHANCE, "--config", write(template.format(key)), code=2).err
    assert "qhw login" in message
    assert key not in message


def test_the_shipped_configs_and_the_docs_cover_the_keys():
    backends = {path.stem: load_config(path, {}).backend for path in (ROOT / "configs").iterdir()}
    assert backends == {"ideal": "ideal", "noisy": "fake_kingston", "hardware": "ibm_kingston"}
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert [key for key in Config.model_fields if f"`{key}`" not in page] == []
