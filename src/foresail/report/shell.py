"""One self-contained page from a template that extends base.html."""

from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from foresail import __version__
from foresail.report.charts import is_zoomable, plotly_locale, styled
from foresail.report.pictures import Picture, grids
from foresail.report.text import Text, number, percent

_FOLDER = Path(__file__).parent


def render(name: str, text: Text, title: str, simulated: bool, still: bool = False, **context: object) -> str:
    """Fill in a page of the templates folder, which sees `context` and `text` as `t`.

    A `still` page has pictures in place of interactive charts, and so does without Plotly's 5 MB.
    """
    inlined = {"style": _static("page.css"), "script": _static("page.js")}
    if not still:
        inlined |= {"plotly": Markup(get_plotlyjs()), "charts": _static("charts.js") + _static("series.js")}
    return template(name).render(
        t=text, title=title, simulated=simulated, still=still, inlined=inlined, **context
    )


def _static(name: str) -> Markup:
    return Markup((_FOLDER / "static" / name).read_text(encoding="utf-8"))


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
    environment.filters |= {
        "number": number,
        "percent": percent,
        "styled": styled,
        "picture": Picture,
        "grids": grids,
    }
    environment.tests["zoomable"] = is_zoomable
    environment.globals |= {"version": __version__, "plotly_locale": plotly_locale}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
