"""What ``report`` and ``power`` return."""

from __future__ import annotations

import html
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pyarrow as pa


class Report(str):
    """A report's text. A notebook shows it as the HTML page, and ``tables`` has its figures.

    Both are made from the store when they are first asked for, as charts take seconds to draw.
    """

    _page: Callable[[], str] | None
    _tables: Callable[[], dict[str, pa.Table]]

    def __new__(
        cls, text: str, page: Callable[[], str] | None, tables: Callable[[], dict[str, pa.Table]]
    ) -> Self:
        report = super().__new__(cls, text)
        report._page, report._tables = page, tables
        return report

    @cached_property
    def tables(self) -> dict[str, pa.Table]:
        """Every table by its name, unrounded, with a column ``run``."""
        return self._tables()

    def _repr_html_(self) -> str | None:
        if self._page is None:
            return None
        # A frame keeps the page's style out of the notebook. Its links must name it, to stay in it.
        page = self._page().replace('href="#s', 'href="about:srcdoc#s')
        return (
            f'<iframe sandbox title="evalstore report" srcdoc="{html.escape(page)}" '
            'style="width: 100%; height: 50rem; border: 0"></iframe>'
        )

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A copy or a pickle is the text alone."""
        return str, (str(self),)
