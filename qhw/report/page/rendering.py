"""The templates, in which whatever is not already `Markup` is escaped, so that users' text stays text."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from qhw._util.text import printable
from qhw.report.page.glossary import Glossary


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
