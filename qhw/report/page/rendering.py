"""The templates, which escape whatever is not `Markup`, and the terms that they explain on first use."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from qhw._util.text import printable
from qhw.report.draw.drawing import Drawing, Label
from qhw.report.text.blocks import TextTable


class Term(NamedTuple):
    name: str
    pattern: str  # how it appears in a text
    meaning: str


_TERMS = [
    Term("Shot noise", "shot noise", "the luck in a limited number of shots, which even a perfect device has."),
    Term("Shot", "shots?", "one play of the whole game, from fresh qubits to a final board."),
    Term("Check", "checks?", "a rule that the results obey on a perfect device, as when two entangled qubits agree."),
    Term("Impossible", "impossible", "a shot that fails a check, which only an error can cause."),
    Term("Kept", "kept", "the shots that agree with the outcomes that the game's file records."),
    Term("Steered", "steered", "a shot that fell the other way was relabelled, by a symmetry, to match the record."),
    Term("Post-selected", "post-selected", "the shots that went against the record were dropped."),
    Term("Verdict", "verdicts?", "how a shot ends: a win, a draw, or unfinished."),
    Term("Observed", "observed", "counted in this run's shots, errors and all."),
    Term("Exact", "exact", "what a perfect device gives, worked out from theory."),
    Term("Ideal", "ideal", "as on a perfect device, with no noise."),
    Term("Calibration", "calibration|calibrated|published", "the error rates that the device's maker published."),
    Term("Predicted", "predicted|prediction", "from simulating the same circuits with the calibration's errors."),
    Term("95% interval", "95% intervals?", "a range that holds the true value in 95 runs out of 100."),
    Term("Filtered", "filtered", "counted again without the impossible shots."),
    Term("Mitigated", "mitigated", "estimated with the readout errors undone. Errors in gates remain."),
    Term("Readout error", "readout errors?", "a 0 measured as 1, or a 1 measured as 0."),
    Term("Closing readout", "closing readout", "the measurement, after the last move, of all that is still open."),
    Term("Bias", "bias", "how far a qubit's share of 1s lies from the ideal share."),
    Term(
        "Beyond chance",
        "(beyond|within) chance",
        "too large to be the luck of the shots. Within chance, luck could explain it.",
    ),
    Term("Excess", "excess", "what was observed, less what was expected."),
    Term(
        "Distance",
        "total variation|distance",
        "total variation, the share of shots whose board must change to match theory.",
    ),
    Term("Hellinger fidelity", "hellinger fidelity", "how much two distributions overlap. 1 is a perfect match."),
    Term("If perfect", "if perfect", "what a noiseless device would score with as many shots."),
    Term("Fit", "fits?|rejected", "a test of whether luck explains the difference. If not, the fit is rejected."),
    Term("p", "p", "the chance that luck alone gives a difference this large. Under 0.05, luck is a poor explanation."),
    Term("Round", "rounds?", "one of several plays in a row on the same qubits, without a rest between them."),
    Term("Logical circuit", "logical circuit", "the game's gates, before they are fitted to a chip."),
    Term("Fidelity", "(?<!hellinger )fidelity", "the chance that the device's state would pass for the ideal one."),
    Term("Certified", "certified", "the fidelity passed 1/2, which takes entanglement or, for one qubit, coherence."),
    Term("Confidence limit", "confidence limit|at least", "the least that the fidelity can be, allowing for luck."),
    Term("Coherence", "coherence|coherent", "what sets a superposition apart from a coin that was tossed and hidden."),
    Term("Group", "group", "qubits that share one quantum state."),
    Term(
        "CHSH",
        "chsh",
        "a score of a pair's correlations. No classical pair passes 2, and a quantum one can reach 2.83.",
    ),
]
_ANY_TERM = re.compile(r"\b(?:" + "|".join(f"(?P<t{n}>{term.pattern})" for n, term in enumerate(_TERMS)) + r")\b")


@lru_cache(maxsize=4096)  # the games of a batch repeat the same few texts
def _terms_in(text: str) -> tuple[Term, ...]:
    groups = (found.lastgroup for found in _ANY_TERM.finditer(text.lower()))
    return tuple(_TERMS[int(group[1:])] for group in groups if group)


class Glossary:
    """Remembers which terms one view of a page has explained, so that none is explained twice."""

    def __init__(self) -> None:
        self._explained: set[Term] = set()

    def introduce(self, *texts: str) -> list[Term]:
        """Return the terms of these texts that are still unexplained, and those that their meanings use."""
        terms = []
        for text in texts:
            for term in _terms_in(text):
                if term not in self._explained:
                    self._explained.add(term)
                    terms.append(term)
        if terms:
            terms += self.introduce(*(term.meaning for term in terms))
        return terms

    def introduce_table(self, table: TextTable) -> list[Term]:
        words = {cell: None for row in table.rows[:12] for cell in row[: table.left]}
        return self.introduce(table.title, *table.headers, *words, *table.remarks)

    def introduce_drawings(self, drawings: Iterable[Drawing]) -> list[Term]:
        texts = []
        for drawing in drawings:
            texts += [drawing.title, drawing.note]
            texts += [shape.text for shape in drawing.shapes if isinstance(shape, Label)]
        return self.introduce(*dict.fromkeys(texts))


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("qhw.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["Glossary"] = Glossary
    environment.filters["with_code"] = _with_code
    return environment


def _visible(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return "\n".join(map(printable, str(value).split("\n"))) if is_text else value


def _with_code(sentence: str) -> Markup:
    """Set the commands and keywords that a sentence quotes as code. Other backticks are a user's, and stay."""
    return Markup(re.sub(r"`(qhw[ .][^`]*|if)`", r"<code>\1</code>", str(escape(_visible(sentence)))))
