"""The ways in which the server refuses a request. A plain InputError is answered with status 400."""

from qhw.errors import InputError


class Refusal(InputError):
    """A refusal with an HTTP status of its own. Its text is a sentence that any visitor may read."""

    status = 400


class Forbidden(Refusal):
    status = 403


class Missing(Refusal):
    status = 404


class Conflict(Refusal):
    """The request does not suit the state that the table is in now."""

    status = 409


class TooLarge(Refusal):
    status = 413


class TooMany(Refusal):
    status = 429
