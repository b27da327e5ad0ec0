"""One HTML file with everything in it: text, data, style and the plotting library."""

import base64
import functools
import importlib.util
import json
import zlib
from pathlib import Path
from typing import Any

from testbed import __version__
from testbed.errors import MachineError
from testbed.results import comparison, headline
from testbed.scenario.values.wording import engine_in

_ASSETS = Path(__file__).with_name("assets")


def require_libraries() -> None:
    """A checkout that runs in Debian's own Python may lack them."""
    if missing := [name for name in ("jinja2", "plotly") if not importlib.util.find_spec(name)]:
        raise MachineError(f"pages need {' and '.join(missing)}. Next: pip install {' '.join(missing)}")


def render(template: str, data: Any, **context: Any) -> str:
    """`data` is for the page's scripts. It is packed, so that no name in it can ever be read as markup."""
    require_libraries()
    packed = _packed(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())
    return str(_template(template).render(library=_library(), data=packed, version=__version__, **context))


@functools.cache
def _template(name: str) -> Any:
    import jinja2

    loader = jinja2.FileSystemLoader(_ASSETS)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.globals |= {"asset": lambda file: (_ASSETS / file).read_text("utf-8"), "change": comparison.change}
    environment.filters |= {"figure": headline.shown, "setting": comparison.setting_shown, "engine": engine_in}
    return environment.get_template(name)


@functools.cache
def _library() -> str:
    # Only plotly's JavaScript is used, and importing its Python is slow.
    found = importlib.util.find_spec("plotly")
    assert found and found.origin
    return _packed((Path(found.origin).parent / "package_data" / "plotly.min.js").read_bytes())


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 2)).decode()
