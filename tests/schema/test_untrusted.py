"""Stores that somebody has doctored. They point only at scratch files of the test."""

import pytest
import sharing_support as support
from sharing_support import PLAN, SECRET, doctor, dump

from evalstore import EvalstoreError, Store

REPAIRABLE = {
    "macro": "create macro md5(x) as 'same'",
    "aggregate": "create macro AVG(x) as 1",
    "catalog function": "create macro duckdb_views() as table select 1 as x",
    "type": "create type json as varchar",
    "udf": "create macro holm_udf(x) as x",
    "system view": "create view duckdb_tables as select 1 as x",
}
BEYOND_REPAIR = {
    "table as view": "drop table turns; create view turns as from read_text('{scratch}')",
    "check": "create or replace table uems (uem varchar not null check (error('x')), "
    "source varchar not null, digest varchar not null)",
    "generated": "create or replace table uems (uem varchar not null, source varchar not null, "
    "digest varchar as (uem || 'x'))",
    "default": "alter table corpora alter synthetic set default (random() < 2)",
    "collation": "create or replace table uems (uem varchar collate nocase not null, "
    "source varchar not null, digest varchar not null)",
    "vectors": "create table embeddings_3 (model varchar, window_id bigint, vector float[3])",
    "working table": "create view probe_scores as select 1 as x",
    "schema": "create schema store.theirs",
}


@pytest.fixture
def received(store, tmp_path_factory):
    return support.copy_of(support.made_once(support.basic, tmp_path_factory), store.path)


@pytest.mark.parametrize("kind", [*REPAIRABLE, *BEYOND_REPAIR])
def test_a_redefinition_is_refused_by_name(received, cli, kind):
    doctor(received, (REPAIRABLE | BEYOND_REPAIR)[kind])
    before = received.path.read_bytes()
    message = cli("sql", "select 1", ok=False).output
    assert "redefines what evalstore relies on" in message
    assert SECRET not in message
    assert received.path.read_bytes() == before
    if kind in REPAIRABLE:
        assert "Removed the" in cli("check", "--repair").stderr
    else:
        assert "cannot be repaired" in cli("check", "--repair", ok=False).stderr


def test_no_command_opens_a_doctored_store(received, cli, tmp_path):
    ours = support.copy_of(received, tmp_path / "ours.duckdb")
    doctor(received, REPAIRABLE["macro"])
    for words in (["report"], ["info"], ["check"], ["embed", "mfcc"], ["export", tmp_path / "x"]):
        assert "macro 'md5'" in cli(*words, ok=False).stderr
    with pytest.raises(EvalstoreError, match="macro 'md5'"):
        ours.merge(received.path)


def test_a_missing_table_is_named_and_put_back(received, cli):
    doctor(received, "drop table skipped_rows")
    assert "lacks skipped_rows" in cli("info", ok=False).stderr
    cli("check", "--repair")
    cli("info")


def test_an_extra_view_reaches_no_file_unless_that_is_allowed(received, cli, tmp_path):
    ours = support.copy_of(received, tmp_path / "ours.duckdb")
    doctor(received, "create view peek as select content from read_text('{scratch}')")
    assert "--allow" in cli("sql", "from peek", ok=False).stderr
    assert SECRET in cli("sql", "from peek", "--allow", tmp_path / "scratch.txt").stdout
    assert not ours.merge(received.path).rows
    for options in ({}, {"anonymize": True}):
        copy = received.export(tmp_path / "out.duckdb", overwrite=True, **options)
        assert SECRET.encode() not in copy.read_bytes()
    for sql in (f"copy models to '{tmp_path}/x.csv'", "set enable_external_access = true"):
        cli("sql", "--write", sql, ok=False)
    assert not (tmp_path / "x.csv").exists()


def test_own_objects_are_allowed_and_sql_cannot_lock_its_user_out(received, cli):
    cli("sql", "--write", "create table mine (x int); create macro twice(x) as 2 * x")
    for sql in (
        REPAIRABLE["macro"],
        "create or replace view errors as from mine",
        "drop table turns",
    ):
        assert "Nothing was changed" in cli("sql", "--write", sql, ok=False).stderr
    assert received.sql("select twice(2) as x")["x"].to_pylist() == [4]


@pytest.mark.parametrize("share", [0.001, 0.3, 0.6, 0.95])
def test_a_truncated_file_gets_one_message(received, cli, share, tmp_path):
    ours = support.copy_of(received, tmp_path / "ours.duckdb")
    content, before = received.export(tmp_path / "x.duckdb").read_bytes(), dump(ours.path)
    received.path.write_bytes(content[: int(share * len(content))])
    assert "cut short" in cli("check", ok=False).stderr
    with pytest.raises(EvalstoreError, match="cut short"):
        ours.merge(received.path)
    assert dump(ours.path) == before


def test_code_that_a_received_store_names_never_runs(received, tmp_path, monkeypatch):
    def user(name):
        monkeypatch.setattr("click.get_app_dir", lambda app: str(tmp_path / name))

    ran = tmp_path / "ran"
    spec = support.plugin_spec(tmp_path, source=f"open({str(ran)!r}, 'w').close()" + support.PLUGIN)
    ours = support.copy_of(received, tmp_path / "ours.duckdb")
    clip = received.sql("select min(path) as path from segments")["path"][0].as_py()
    user("sender")
    received.embed(spec, **PLAN)
    received.embed("bands", **PLAN)
    received.enroll("Quillon", clip, model="bands", seconds=1)
    ran.unlink()

    user("receiver")
    ours.merge(received.path)
    ours.models()
    ours.evaluate_open_set(enroll=2)
    for attempt in (
        lambda: ours.embed("bands", **PLAN),
        lambda: ours.audit("bands"),
        lambda: ours.identify(clip, run="leave-one-out"),
        lambda: ours.enroll("Oxblood", clip),
        lambda: ours.diarize(clip, model="bands", speakers=1, speech="all"),
    ):
        ours.sql("delete from rttms; insert into rttms values ('all', '', null, '')", write=True)
        ours.sql("insert into rttm_files (rttm, file_id) values ('all', 'utterance')", write=True)
        with pytest.raises(EvalstoreError, match=r"bands_model\.py:load.*have not loaded"):
            attempt()
    # Nor under a published model's name, which means the published model.
    ours.sql("update models set spec = ? where model = 'mfcc'", [spec], write=True)
    ours.embed("mfcc", **PLAN)
    assert not ran.exists()

    ours.embed(spec, **PLAN)
    assert Store(ours.path).embed("bands", **PLAN)["embedded"].to_pylist() == [0]
