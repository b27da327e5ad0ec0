"""pydantic's errors, turned into a Problem at a place."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from testbed.scenario.values.fields import Place, Problem

_PLAIN = {
    "model_type": "it must be a mapping of keys to values",
    "dict_type": "it must be a mapping of keys to values",
    "list_type": "it must be a list, as in [a, b], or lines that start with '- '",
    "string_type": "it must be text",
    "bool_type": "it must be true or false",
    "bool_parsing": "it must be true or false",
    "float_type": "it must be a plain number",
    "float_parsing": "it must be a plain number, in the unit that the value's name gives",
}


@contextmanager
def within(*place: str | int) -> Iterator[None]:
    """Problems raised inside are at or below this place."""
    try:
        yield
    except Problem as problem:
        raise Problem((*place, *problem.place), str(problem)) from None
    except ValidationError as failure:
        error = failure.errors()[0]
        found: Place = (*place, *(step for step in error["loc"] if step != "[key]"))
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, Problem):
            raise Problem((*found, *cause.place), str(cause)) from None
        if error["type"] == "missing":
            raise Problem(found[:-1], f"the key `{found[-1]}` is missing") from None
        raise Problem(found, str(cause or _PLAIN.get(error["type"], error["msg"]))) from None
