"""The games that the first page offers, each with the choices that a new table has."""

import logging
from functools import cache
from random import Random

from qhw.games import rules_named
from qhw.games.labels import LABEL_KEYS
from qhw.games.registry import rules_names
from qhw.games.rules import Rules
from qhw.live.game import deal
from qhw.program.parts import Game
from qhw.serve.positions import Json

_MOST_CHOICES = 12  # a number with more values is typed


def describe_offers() -> list[Json]:
    offers = []
    for name in rules_names():
        try:
            if (rules := rules_named(name)).sides:
                offers.append(_describe_offer(rules))
        except Exception as error:  # somebody's broken game must not close the room
            logging.getLogger("qhw").warning("the game %s is left out: %s", name, error)
    return offers


@cache
def _describe_offer(rules: Rules) -> Json:
    preview = deal(Game(rules.name, "", "", {}, tuple(rules.preview)), Random(0)).seen_by(None)
    strengths = rules.strengths or {name: name.capitalize() for name in rules.strategy_names}
    # A secret key is drawn, unless a new game takes something else under its name, as a number of cards.
    secret = rules.secret_keys if not isinstance(rules.keys, type) else ()
    left_out = {*LABEL_KEYS, *rules.ending_keys, *rules.live_keys, *secret}
    model = rules.new_game_keys
    keys = model.model_json_schema()["properties"]
    own_first = sorted(
        (name for name in keys if name not in left_out), key=lambda name: name not in model.__annotations__
    )
    return {
        "rules": rules.name,
        "title": rules.title,
        "summary": list(rules.summary or preview.rules_help()[:1]),
        "variants": [{"title": title, "settings": dict(settings)} for title, settings in rules.variants.items()],
        "keys": [_describe_key(name, keys[name]) for name in own_first],
        "sides": list(dict.fromkeys([*preview.sides, *rules.sides])),
        "strategies": [{"name": name, "title": title} for name, title in strengths.items()],
        "strategy": rules.strategy_names[0],
        "preview": rules.describe_board(preview),
    }


def _describe_key(name: str, schema: Json) -> Json:
    """Turn a key's JSON schema into a field of the form. A key that takes several types gets a field for the first."""
    schema = schema.get("anyOf", [{}])[0] | schema
    choices = schema.get("enum", [])
    if schema.get("type") == "integer" and {"minimum", "maximum"} <= schema.keys():
        choices = range(schema["minimum"], schema["maximum"] + 1)
    return {
        "name": name,
        "title": schema.get("title", name),
        "help": schema.get("description", ""),
        "type": schema.get("type", "string"),
        "default": schema.get("default"),
        "choices": list(choices) if len(choices) <= _MOST_CHOICES else [],
        "examples": schema.get("examples", []),
    }
