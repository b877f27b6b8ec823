import csv
import io
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from notwho.common.errors import NotwhoError
from notwho.host.events import Alarm, Detection, NodeReport, StateChange
from notwho.host.storage.database import FILE_NAME, Database
from notwho.host.storage.export import export, export_to_file
from notwho.host.storage.retention import DAY, CautiousClock
from tests.host.kit import Served, make_site
from tests.host.models import voting_model
from tests.support.waiting import wait_until

FIXTURE = Path(__file__).parents[2] / "fixtures" / "history-v1.sqlite"


def exported(folder, table, **span):
    text = io.StringIO()
    export(folder, table, text, **span)
    return list(csv.DictReader(io.StringIO(text.getvalue(), newline="")))


def detection(time, label="sit"):
    return Detection("s", time, 1, label, label, (), "00000000", (1.0,))


def test_the_first_format_opens_whole(tmp_path):
    shutil.copy(FIXTURE, tmp_path / FILE_NAME)
    with closing(Database(tmp_path, "s")) as database:
        judged, waiting = database.latest_alarms(10)
        assert (judged.verdict, judged.details) == (False, {"location": "hall"})
        assert database.unpublished_alarms(10) == [waiting]
        assert database.unsent_verdicts() == [judged]
        assert database.replay_states() == {"0102030405-00000000": b"\1" + bytes(20)}
        assert database.timeline(1.8e9 + 1, 2e9, 10) == [{"time": 1.8e9 + 1, "state": "walk"}]
    assert exported(tmp_path, "detections") == [
        {
            "time": "2027-01-15T08:00:00.000+00:00",
            "window": "7",
            "label": "run",
            "state": "walk",
            "missing": "left right",
            "model": "0a0b0c0d",
            "code": "[2.0, null, null]",
        }
    ]
    assert exported(tmp_path, "health")[0]["details"] == '{"boots": 3}'
    assert [row["verdict"] for row in exported(tmp_path, "alarms")] == ["false", ""]


def _run(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)

    return change


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:3000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\7" * 4096), "damaged"),
        (_run("DROP TABLE states"), "damaged"),
        (_run("PRAGMA user_version = 2"), "Upgrade notwho"),
        (_run("PRAGMA application_id = 5"), "not a notwho database"),
    ],
)
def test_an_unusable_database_is_refused_and_left_as_it_is(tmp_path, spoil, words):
    make_site(tmp_path, voting_model())
    path = tmp_path / FILE_NAME
    with closing(Database(tmp_path, "s")) as database:
        database.append([detection(1.0)], codes=False)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(NotwhoError, match=f"{FILE_NAME}.*{words}"), Served(tmp_path):
        pass
    assert path.read_bytes() == before


@pytest.mark.parametrize(("asked", "code"), [(False, ""), (True, "[2.0]")])
def test_codes_are_stored_only_when_asked(tmp_path, asked, code):
    model = voting_model()
    site = make_site(tmp_path, model)
    with Served(tmp_path, store_codes=asked) as host:
        node = host.sender(site.nodes[0], model)
        node.send(node.code(4, 2))
        host.detection(4)
    assert [(row["label"], row["code"]) for row in exported(tmp_path, "detections")] == [
        ("run", code)
    ]
    assert [row["state"] for row in exported(tmp_path, "states")] == ["run", "unknown"]
    assert exported(tmp_path, "health")[0]["status"] == "online"
    assert (tmp_path / FILE_NAME).stat().st_mode & 0o077 == 0


def test_retention_deletes_old_rows_but_no_unpublished_alarm(tmp_path):
    make_site(tmp_path, voting_model())
    now = datetime.now().timestamp()
    old = now - 3 * DAY
    with closing(Database(tmp_path, "s")) as database:
        rows = [detection(old)] * 6000 + [NodeReport("s", old, "a", "online", {}), detection(now)]
        database.append(
            [StateChange("s", old - 1, "x"), StateChange("s", old, "y"), *rows], codes=False
        )
        for name, publish in ("told", False), ("waiting", True):
            database.add_alarm(Alarm("s", old, "a", name, {}), publish=publish)
    with Served(tmp_path, keep_days=2):
        wait_until(lambda: len(exported(tmp_path, "detections")) == 1)
    assert [row["id"] for row in exported(tmp_path, "alarms")] == ["waiting"]
    assert exported(tmp_path, "states")[0]["state"] == "y"
    assert not exported(tmp_path, "health")


def test_an_open_database_costs_little_memory(tmp_path):
    with closing(Database(tmp_path, "s")) as database:
        database.append([detection(1.0)], codes=False)
        # The temporary database, once any statement has opened it, is as large as all the rest.
        opened = database._connection.execute("SELECT name FROM pragma_database_list").fetchall()
    assert opened == [("main",)]


def test_a_leap_of_the_clock_deletes_nothing_until_it_has_lasted():
    clock = CautiousClock(1e9, now=0)
    assert clock.read(1e9 + 10, 10) == 1e9 + 10
    assert clock.read(2e9, 20) == 1e9 + 20
    assert clock.read(1e9 + 30, 30) == 1e9 + 30
    assert clock.read(2e9, 40) == 1e9 + 40
    assert clock.read(2e9 + DAY, 40 + DAY) == 2e9 + DAY


def test_an_export_that_would_mislead_is_refused(tmp_path):
    Database(tmp_path, "s").close()
    with pytest.raises(NotwhoError, match="would hold CSV"):
        export_to_file(tmp_path, "alarms", tmp_path.parent / "march.XLSX", None, None)
    day = datetime(2026, 3, 1, tzinfo=UTC)
    with pytest.raises(NotwhoError, match="end at the next"):
        exported(tmp_path, "alarms", since=day, until=day)


def test_exported_text_stays_text(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1", "＝1"]
    plain = ['a,"b"\nc', "a;=1", "größe"]
    with closing(Database(tmp_path, "s")) as database:
        database.append([detection(1.0, label) for label in risky + plain], codes=False)
    labels = [row["label"] for row in exported(tmp_path, "detections")]
    assert labels == ["'" + label for label in risky] + plain
    export_to_file(tmp_path, "detections", tmp_path / "out.csv", None, None)
    assert '"a;=1"' in (tmp_path / "out.csv").read_text("utf-8-sig")
    assert not exported(tmp_path, "detections", since=datetime.fromtimestamp(2, UTC))
    with pytest.raises(NotwhoError, match="could replace"):
        export_to_file(tmp_path, "detections", tmp_path / FILE_NAME, None, None)


def test_a_state_left_standing_is_ended_once_however_often_the_host_starts(tmp_path):
    site = make_site(tmp_path, voting_model())
    with closing(Database(tmp_path, site.id)) as database:
        now = datetime.now(UTC).timestamp()
        database.append([StateChange(site.id, now, "run")], codes=False)
    for _ in range(2):
        with Served(tmp_path):
            pass
    assert [row["state"] for row in exported(tmp_path, "states")] == ["run", "unknown"]
