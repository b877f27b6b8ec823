"""An audit as one self-contained page, for a reader who is no specialist."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from ...alarms.text import alarm_lines
from ..times import duration
from . import charts, tables
from .document import Json


def render(report: Json) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"duration": duration, "percent": lambda share: f"{share:.0%}"}
    environment.filters["alarm_lines"] = alarm_lines
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(report=report, charts=charts, tables=tables)
