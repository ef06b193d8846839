"""The overview page, and the routes that every page's layout uses."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date

from starlette.responses import Response

from vaultfs.core.errors import Forbidden
from vaultfs.protocol.operations.daemon import Status
from vaultfs.protocol.operations.notes import Latest, Stats
from vaultfs.protocol.operations.panel import CountRedactions
from vaultfs.web.addresses import LOGIN_PATH, LOGOUT_PATH
from vaultfs.web.context import RequestContext, redirect
from vaultfs.web.rendering import serve_static_file
from vaultfs.web.routing import register_page

_CHART_MONTHS = 12


@register_page("GET", "/admin", "read")
def show_overview(context: RequestContext) -> Response:
    counts = context.call(Stats())
    health = redactions = None
    if context.caller.has_access("manage"):
        with suppress(Forbidden):  # for a token, while some directories are restricted
            health, redactions = context.call(Status()), context.call(CountRedactions()).by_kind
    return context.render_page(
        "overview.html",
        counts=counts,
        months=_count_recent_months(counts.by_month),
        latest=context.call(Latest(limit=7)).notes,
        health=health,
        redactions=redactions,
    )


def _count_recent_months(by_month: Mapping[str, int]) -> list[tuple[date, int]]:
    today = date.today()
    current_month = today.year * 12 + today.month - 1
    months = range(current_month - _CHART_MONTHS + 1, current_month + 1)
    month_starts = (date(month // 12, month % 12 + 1, 1) for month in months)
    return [(start, by_month.get(f"{start:%Y-%m}", 0)) for start in month_starts]


@register_page("GET", "/admin/panel.js", "read")
def get_script(context: RequestContext) -> Response:
    return serve_static_file("panel.js")


@register_page("POST", LOGOUT_PATH, "read")
def log_out(context: RequestContext) -> Response:
    if context.identity.login:
        context.web.credentials.log_out(context.identity.login)
    response = redirect(LOGIN_PATH)
    response.delete_cookie(context.web.cookie_name, path="/admin")
    return response
