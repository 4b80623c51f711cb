"""One self-contained page from a template that extends base.html."""

from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from foresail import __version__
from foresail.report.charts import styled
from foresail.report.text import Text, number, percent

_FOLDER = Path(__file__).parent


def render(name: str, text: Text, title: str, simulated: bool, **context: object) -> str:
    """Fill in a page of the templates folder, which sees `context` and `text` as `t`."""
    inlined = {
        "style": (_FOLDER / "static" / "page.css").read_text(encoding="utf-8"),
        "script": (_FOLDER / "static" / "page.js").read_text(encoding="utf-8"),
        "plotly": get_plotlyjs(),
    }
    trusted = {part: Markup(content) for part, content in inlined.items()}
    return template(name).render(t=text, title=title, simulated=simulated, inlined=trusted, **context)


def template(name: str) -> jinja2.Template:
    """A file of the templates folder, in which every value is escaped."""
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "styled": styled}
    environment.globals["version"] = __version__
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
