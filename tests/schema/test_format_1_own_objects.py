"""What a user has defined in a format 1 store gives the same rows in place and once upgraded."""

import duckdb
import pytest
from format_1_support import files_of, format_of, opened, upgrade
from sharing_support import OFFLINE

from evalstore import EvalstoreError

OWN = """
create type mood as enum ('calm', 'cross');
create sequence note_no start 5;
create table notes (no integer primary key default nextval('note_no'), speaker varchar, mood mood);
insert into notes (speaker, mood) values ('synthetic-61', 'calm'), ('synthetic-62', 'cross');
create index by_speaker on notes (speaker);
create table replies (no integer references notes (no), verification_sources integer);
insert into replies values (5, 1);
comment on table notes is 'My notes';
create schema lab;
create table lab.runs as select 'mine' as run;
create schema internal;
create table internal.memo as select 7 as n;

create view moved as select speaker, count(*) as n from planned_windows group by all;
comment on view moved is 'Windows that it''s read';
comment on column moved.n is 'How many';
create view on_a_view as select speaker, n, mood from moved join notes using (speaker);
create view in_full as select main.planned_windows.speaker from main.PLANNED_WINDOWS;
create view aliased (who, "how many") as
    select w.speaker, count(*) from planned_windows w group by 1;
create view "it's ""odd"" AS (x) AS " as select 'from planned_windows' as text, run -- from x
    from "probe_scores";
create view "화자" as select speaker from run_speakers where run in (select run from probe_scores);
create view shadowed as with planned_windows as (select 1 as n) from planned_windows;
create view narrowed as
    with planned_windows as (from planned_windows where position = 1) from planned_windows;
create view half_shadowed as
    select count(*) as n from planned_windows
    union all (with planned_windows as (select 1 as n) from planned_windows);
create view recursing as
    with recursive planned_windows as (
        select 1 as n union all select n + 1 from planned_windows where n < 3
    )
    from planned_windows;
create view pivoted as
    pivot planned_windows on role in ('enroll', 'probe') using count(*) group by corpus;
create view all_runs as from runs;
create view runs_joined as select * from runs join run_models using (run);
create view vectors as select model, count(*) as n from embeddings join windows using (window_id)
    group by all;
create view on_ours as select run, count(*) as n from probe_matches group by all;
create view retired as select run, corpus from audited_corpora;
create view retired_view as select kind from data_stamps;
create view lab.moved as select count(*) as n from planned_windows;
create view lab.over_own as from runs;
create macro windows_of(who) as (select count(*) from planned_windows where speaker = who);
create macro lab.sides(most := 3) as table select side from trial_sides where side_no < most;
create macro unit_length(x) as 2 * x;
create view by_clashing_macro as select unit_length(4) as n;
create table lab.errors as select 1 as n;
create view lab.over_own_too as from errors;
create view by_macro as select windows_of('synthetic-61') as n;
create view by_table_macro as from lab.sides();

create table gone (n integer);
create view broken as from gone, planned_windows;
drop table gone;
"""
CLASHING = """
create table run_inputs (no integer primary key, what varchar);
insert into run_inputs values (1, 'mine');
create index by_what on run_inputs (what);
create table run_inputs_own as select 2 as no;
create view "Run_Changes" as select count(*) as n from planned_windows;
create schema internal;
create table internal.probe_scores as select 3 as n;
create view over_table as select run_inputs.what from run_inputs;
create view over_view as from main.run_changes;
create view over_internal as from internal.probe_scores;
create view over_all as from over_table, over_view, (select count(*) as ours from probe_scores);
create macro whats() as table select what from run_inputs;
create view by_macro as from whats();
"""


def plainly(store, sql):
    with duckdb.connect(store.path, config=OFFLINE) as con:
        return con.execute(sql).fetchall()


def answers(ask, queries, columns=None):
    """Each query's rows, in the columns that it had before."""
    found = {}
    for sql in queries:
        try:
            table = ask(f"{sql} order by all")
            found[sql] = (
                table.select(list(columns[sql][0])).to_pylist() if columns else table.to_pylist()
            )
        except (duckdb.Error, EvalstoreError, KeyError) as error:
            found[sql] = [{"error": str(error)}]
    return found


@pytest.fixture
def small(tmp_path_factory):
    return opened("small", "in place", tmp_path_factory)


def define(store, sql):
    """The queries that read the views which it adds."""
    listing = "select schema_name, view_name from duckdb_views() where not internal"
    ours = plainly(store, listing)
    plainly(store, sql)
    added = [each for each in plainly(store, listing) if each not in ours]
    return [f'''from {schema}."{name.replace('"', '""')}"''' for schema, name in added]


def assert_answers_stay(store, queries):
    with duckdb.connect(store.path, True, OFFLINE) as con:
        before = answers(lambda sql: con.sql(sql).to_arrow_table(), queries)
    assert all(rows and "error" not in rows[0] for rows in before.values()), before
    untouched = files_of(store)
    in_place = answers(store.sql, queries, before)
    assert files_of(store) == untouched
    upgraded = answers(upgrade(store).sql, queries, before)
    with duckdb.connect(store.path, True, OFFLINE) as con:
        alone = answers(lambda sql: con.sql(sql).to_arrow_table(), queries, before)
    states = {"in place": in_place, "upgraded": upgraded, "plain DuckDB": alone}
    assert not [
        (state, sql, str(now[sql])[:150])
        for state, now in states.items()
        for sql in queries
        if now[sql] != before[sql]
    ]
    store.check()


def test_tables_views_macros_sequences_and_schemas(small):
    views = define(small, OWN)
    views.remove('from main."broken"')
    others = ["from notes", "from replies", "from lab.runs", "from internal.memo"]
    assert_answers_stay(small, [*views, *others, "from lab.sides()", "select windows_of('x')"])

    small.sql("insert into notes (speaker) values ('new')", write=True)
    assert small.sql("select no from notes order by no")["no"].to_pylist() == [5, 6, 7]
    with pytest.raises(EvalstoreError, match="foreign key"):
        small.sql("insert into replies values (99, 0)", write=True)
    comments = " union all ".join(
        f"select comment from duckdb_{kind}() where {name} in ('notes', 'moved') and comment <> ''"
        for kind, name in [
            ("tables", "table_name"),
            ("views", "view_name"),
            ("columns", "table_name"),
        ]
    )
    assert plainly(small, comments) == [("My notes",), ("Windows that it's read",), ("How many",)]
    names = {name for (name,) in plainly(small, "show tables")}
    assert "broken" in names
    assert "verification_sources" not in names


def test_names_that_evalstore_has_come_to_need(small, caplog):
    views = define(small, CLASHING)
    views.remove('from main."Run_Changes"')
    report = small.report(full=True)
    with pytest.raises(EvalstoreError, match="both your own run_inputs and evalstore's"):
        small.sql("from run_inputs, run_models")
    assert_answers_stay(small, [*views, "from over_all", "from run_inputs_own", "from whats()"])
    assert "Your table run_inputs is now named run_inputs_own_own" in caplog.text
    assert small.sql("select what from run_inputs_own_own")[0].to_pylist() == ["mine"]
    assert len(small.sql("from run_changes_own")) == 1
    assert plainly(small, "select table_name from duckdb_indexes()") == [("run_inputs_own_own",)]
    assert small.report(full=True) == report


def test_an_upgrade_that_fails_changes_nothing(small):
    plainly(small, "alter table segments add column mine integer")
    before = files_of(small)
    with pytest.raises(EvalstoreError, match="is as it was"):
        upgrade(small)
    assert files_of(small) == before
    assert format_of(small) == 1
