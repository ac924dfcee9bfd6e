"""Render a page that needs no other file. Templates escape all that they are given."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from drift_watch.core.documents.charts import data_uri
from drift_watch.core.errors import printable
from drift_watch.core.periods import now
from drift_watch.core.wording import moment


def render_page(package: str, dagster_url: str, /, **values: object) -> str:
    """Fill in the package's `page.html`, which may use the components in `templates`."""
    loaders = [PackageLoader(package, "."), PackageLoader(__package__, "templates")]
    templates = Environment(
        loader=ChoiceLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "drawn": data_uri, "moment": moment}
    templates.globals["dagster_url"] = dagster_url.rstrip("/")
    return templates.get_template("page.html").render(written=now(), **values)
