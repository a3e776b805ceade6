"""The explorer on stores that release 0.1.0 wrote."""

import format_1_questions
import pytest
from explorer_support import Visitor


@pytest.mark.parametrize("name", ["small", "no-vectors"])
def test_a_store_of_format_1_is_read_as_it_is(name, tmp_path):
    store = format_1_questions.thaw(name, tmp_path)
    before = store.db.state()
    assert any(page.rows("errors") for page in Visitor(store).crawl())
    assert store.db.state() == before
