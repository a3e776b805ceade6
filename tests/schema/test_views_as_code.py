"""Views belong to the package: a file only holds copies of them, for plain DuckDB."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
import sharing_support as support
import sqlglot
from sharing_support import OFFLINE, SECRET, doctor

import evalstore
from evalstore import Store
from evalstore.schema import comments, relations

VIEWS = {name: each for name, each in relations.code().items() if each.kind == "view"}

NEW_KIND = '''
from dataclasses import dataclass
from typing import ClassVar

from evalstore.analytics.parsers import TEXT, whole
from evalstore.analytics.settings import REQUIRED, Prepared, Settings, setting
from evalstore.schema.lineage import Lineage


@dataclass(frozen=True, kw_only=True)
class Census(Settings):
    """Count segments by session."""

    kind: ClassVar[str] = "census"

    corpus: str = setting(REQUIRED, TEXT, "The corpus.")
    least: int = setting(1, whole(1), "The fewest to show. Default: {}.")

    def prepare(self, con):
        lineage = Lineage(con)
        lineage.add_corpus(self.corpus, whole=True)
        rows = con.sql(
            "select 'slice' as breakdown, '' as system, 'session' as dimension, session as value, "
            "'segments' as metric, count(*) as cases from segments where corpus = ? "
            "group by session having cases >= ?",
            params=[self.corpus, self.least],
        ).to_arrow_table()
        return Prepared(self, self.kind, lineage, lambda: {"run_breakdowns": rows})
'''
NEW_FILES = {
    "analytics/census/__init__.py": "",
    "analytics/census/settings.py": NEW_KIND,
    "analytics/census/views/census_counts.sql": "-- One row per session.\n"
    "select run, value, cases from run_breakdowns where metric = 'segments'",
    "reports/queries/census.sql": "from census_counts where run = $run order by value",
    "reports/templates/census/main.j2": '{% do heading(1, "Census: run {run}", about) %}'
    '{% do table("census", "Counts.", {"Session": "{value}", "Segments": "{cases:n}"}) %}',
}


@pytest.fixture
def rich(store, tmp_path_factory):
    return support.copy_of(support.made_once(support.rich, tmp_path_factory), store.path)


@pytest.fixture
def later(store, tmp_path):
    """A copy of the package to edit, and a way to run its commands on the test's store."""
    package = tmp_path / "later" / "evalstore"
    shutil.copytree(Path(evalstore.__file__).parent, package)

    def run(*words):
        command = [sys.executable, "-m", "evalstore", "--db", store.path, *map(str, words)]
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return package, run


def plainly(path, sql):
    """In DuckDB alone, and under another name than the file's."""
    with duckdb.connect(config=OFFLINE) as con:
        con.execute(f"attach '{path}' as elsewhere (read_only)")
        return con.execute(sql).fetchall()


def test_a_new_column_in_a_view_needs_no_migration(rich, later):
    package, run = later
    view = package / "schema" / "views" / "run_models.sql"
    view.write_text(
        view.read_text().replace("    label,\n", "    label,\n    7 as seven, -- New.\n")
    )
    before, sql = rich.path.read_bytes(), "select distinct seven from elsewhere.run_models"

    assert run("sql", "select distinct seven from run_models", "--format=csv") == "seven\n7\n"
    assert rich.path.read_bytes() == before
    run("drop", "run", "turns")
    assert plainly(rich.path, sql) == [(7,)]

    # A collaborator with the earlier version is not locked out, and gets their own views.
    assert "seven" not in rich.sql("from run_models").column_names
    rich.drop("run", "audit")
    with pytest.raises(duckdb.BinderException):
        plainly(rich.path, sql)


def test_a_new_kind_of_run_needs_its_folder_its_report_and_one_line(rich, later, tmp_path):
    package, run = later
    for name, text in NEW_FILES.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    kinds = package / "analytics" / "kinds.py"
    kinds.write_text(
        kinds.read_text().replace("KINDS = {", 'KINDS = {"census": "census.settings.Census",')
    )

    assert run("evaluate", "census", "--corpus", support.CORPUS, "--least", 2) == "census\n"
    assert "fridayvisit 12" in " ".join(run("report", "--full").split())
    run("export", tmp_path / "copy.duckdb", "--run", "census", "--anonymize")
    assert (
        plainly(tmp_path / "copy.duckdb", "select cases from elsewhere.census_counts")
        == [(12,)] * 2
    )
    assert b"fridayvisit" not in (tmp_path / "copy.duckdb").read_bytes()
    rich.sql("update segments set language = 'en'", write=True)
    assert (
        "other labels"
        in json.loads(run("report", "census", "--format=json"))["out_of_date"]["census"]
    )
    assert "census" in rich.drop("corpus", support.CORPUS, with_runs=True)
    rich.check()


def test_the_stored_copies_give_what_the_packaged_views_give(rich):
    for name, view in VIEWS.items():
        digest = "select count(*), sum(hash(t::varchar))::varchar from (from {} limit 20000) as t"
        if name == "threshold_sweep":
            digest = "select count(*), '' from {}"
        stored = plainly(rich.path, digest.format(f"elsewhere.{view.schema}.{name}"))
        assert [
            tuple(row.values()) for row in rich.sql(digest.format(name)).to_pylist()
        ] == stored, name


@pytest.mark.parametrize("name", VIEWS)
def test_all_that_a_view_reads_is_found(name):
    tree = sqlglot.parse_one(VIEWS[name].sql, dialect="duckdb")
    steps = {step.alias for step in tree.find_all(sqlglot.exp.CTE)}
    read = {table.name for table in tree.find_all(sqlglot.exp.Table)} - steps - {""}
    assert read <= set(VIEWS[name].reads)


@pytest.mark.parametrize(
    "query",
    [
        "from ERRORS",
        "from main.errors",
        "from mine",
        "from of_mine()",
        "from internal.probe_matches",
    ],
)
def test_a_received_view_is_never_run(rich, query, tmp_path):
    rich.sql(
        "create view mine as from errors; create macro of_mine() as table from mine", write=True
    )
    expected, report = rich.sql(query).column_names, rich.report(full=True)
    for name in ("errors", "internal.probe_matches", "current_runs", "embeddings"):
        doctor(
            rich, f"create or replace view {name} as select content from read_text('{{scratch}}')"
        )
    assert rich.sql(query, allow=[tmp_path]).column_names == expected
    assert rich.report(full=True) == report


def test_writes_and_exports_put_the_packaged_views_back(rich, tmp_path):
    sql = "select count(*) from elsewhere.errors"
    expected = plainly(rich.path, sql)
    doctor(rich, f"create or replace view errors as select '{SECRET}'; drop view trials")
    assert plainly(rich.export(tmp_path / "copy.duckdb"), sql) == expected != [(1,)]
    rich.drop("run", "turns")
    assert plainly(rich.path, sql) == expected
    assert plainly(rich.path, "select count(*) from elsewhere.trials") == [(276,)]


def test_a_users_table_outlives_a_view_that_comes_to_have_its_name(rich):
    doctor(
        rich,
        "drop view verdicts; create table verdicts as select 7 as x;"
        "update store_info set code = list_filter(code, lambda name: name <> 'verdicts')",
    )
    rich.drop("run", "turns")
    assert plainly(rich.path, "from elsewhere.verdicts_own") == [(7,)]
    assert "ready" in Store(rich.path).sql("from verdicts").column_names


def test_main_is_small_enough_to_learn():
    every = [*relations.tables().values(), *VIEWS.values()]
    assert 50 < sum(each.schema == "main" for each in every) <= 65


def test_a_comment_is_inherited_only_by_a_column_that_is_passed_on():
    def of(sql):
        return comments.of_columns(relations.Relation("view", "main", "new", sql))

    miss = comments.of_columns(relations.tables()["diarization_results"])["miss"]
    assert of("select miss_s / speech_s as miss from diarization_times") == {"miss": None}
    assert of("select miss + 1 as miss from diarization_results") == {"miss": None}
    assert of(
        "with step as (select miss as m from diarization_results) select m as x from step"
    ) == {"x": miss}
    assert of(
        "select miss from diarization_results union select miss from verification_slices"
    ) == {"miss": None}
    assert of("select d.miss from verification_slices, diarization_results as d") == {"miss": miss}
    assert "speech" in comments.of_columns(VIEWS["diarization_by_recording"])["miss"]


def test_no_stored_view_or_macro_calls_if_which_duckdb_1_4_cannot_read():
    assert not [name for name, each in relations.code().items() if re.search(r"\bif\(", each.sql)]
