"""A site's database. Every method blocks, so the host calls them from one worker thread.

Alarms and verdicts are synced to the disk before the call returns. Everything else is
handed to the operating system: it survives kill -9, and a power cut loses its newest rows.
"""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from notwho.common.errors import NotwhoError

from ..events import UNKNOWN, Alarm, Detection, Json, NodeReport, StateChange

FILE_NAME = "history.sqlite"
VERSION = 1
_APPLICATION = int.from_bytes(b"NWHO")
_PRUNE_ROWS = 5000  # a call, so that an alarm never waits long behind a deletion

_SCHEMA = f"""
BEGIN;
CREATE TABLE detections (
    time REAL NOT NULL, window INTEGER NOT NULL, label TEXT NOT NULL, state TEXT NOT NULL,
    missing TEXT NOT NULL, model TEXT NOT NULL, code TEXT);
CREATE INDEX detections_by_time ON detections (time);
CREATE TABLE states (time REAL NOT NULL, state TEXT NOT NULL);
CREATE INDEX states_by_time ON states (time);
CREATE TABLE health (
    time REAL NOT NULL, node TEXT NOT NULL, status TEXT NOT NULL, details TEXT NOT NULL);
CREATE INDEX health_by_time ON health (time);
CREATE TABLE alarms (
    time REAL NOT NULL, node TEXT NOT NULL, id TEXT NOT NULL UNIQUE, details TEXT NOT NULL,
    unpublished INTEGER NOT NULL, verdict INTEGER, verdict_time REAL,
    verdict_unsent INTEGER NOT NULL DEFAULT 0);
CREATE TABLE replay (link TEXT PRIMARY KEY, state BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""

Row = Detection | StateChange | NodeReport


def unusable(path: Path, error: Exception) -> NotwhoError:
    if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
        return NotwhoError(
            f"{path}: cannot be opened ({error}). Check the folder's permissions and free space."
        )
    return NotwhoError(
        f"{path}: the database is damaged ({error}). Restore it from a backup, or move it and "
        "its -wal file away to start an empty history."
    )


def connect(path: Path, *, write: bool) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.resolve().as_uri()}?mode={'rwc' if write else 'ro'}",
        uri=True,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=0,  # a site's few would hold more than the rest of its connection
    )


def is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether the database has yet to be made. Refuses one that this release cannot read."""
    [(application,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    [(tables,)] = connection.execute("SELECT count(*) FROM sqlite_master")
    if not tables:
        return True
    if application != _APPLICATION:
        raise NotwhoError(f"{path}: is not a notwho database. Move it away.")
    if version > VERSION:
        raise NotwhoError(
            f"{path}: has format {version}, and this release reads up to {VERSION}. Upgrade notwho."
        )
    return False


class Database:
    def __init__(self, folder: Path, site: str) -> None:
        self.path = folder / FILE_NAME
        self._site = site
        try:
            # Whose movements these are is nobody else's business; SQLite copies the mode.
            if not self.path.exists():
                self.path.touch(0o600)
            try:
                self._open(alone=False)
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
                    raise
                # A full disk has no room for the index that is shared with readers.
                self._open(alone=True)
            self.last_time = self._last_time()
            self.last_state = self._last_state()
        except sqlite3.Error as error:
            raise unusable(self.path, error) from error

    def _open(self, *, alone: bool) -> None:
        self._connection = connection = connect(self.path, write=True)
        try:
            if alone:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            empty = is_empty(connection, self.path)
            # Without `main` it also opens a temporary database, which then holds 90 KB.
            [(finding,)] = connection.execute("PRAGMA main.quick_check(1)")
            if finding != "ok":
                raise sqlite3.DatabaseError(finding.splitlines()[-1])
            if empty:  # each commit writes whole pages, which wears a memory card
                connection.execute("PRAGMA page_size = 1024")
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                "PRAGMA journal_size_limit = 4194304; PRAGMA fullfsync = ON;"
                # One process may hold a thousand sites, and rows are only appended. From three
                # pages up, SQLite reserves a cache whole; spilling would write pages twice.
                "PRAGMA cache_size = 2; PRAGMA cache_spill = OFF;"
            )
            if empty:
                connection.executescript(_SCHEMA)
            # A killed host may have left an alarm unsynced, whose repeat this one acknowledges.
            with suppress(sqlite3.OperationalError):
                connection.execute("PRAGMA wal_checkpoint")
            connection.execute("PRAGMA shrink_memory")
        except BaseException:
            connection.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _transaction(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        connection = self._connection
        if durable:
            connection.execute("PRAGMA synchronous = FULL")
        try:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        finally:
            if durable:
                connection.execute("PRAGMA synchronous = NORMAL")

    def append(self, rows: Sequence[Row], *, codes: bool) -> None:
        detections, states, health = [], [], []
        for row in rows:
            if isinstance(row, Detection):
                missing = json.dumps(row.missing) if row.missing else "[]"
                code = _code_text(row.values) if codes else None
                detections.append((*row[1:5], missing, row.model, code))
            elif isinstance(row, StateChange):
                states.append(row[1:])
            else:
                health.append((row.time, row.node, row.status, json.dumps(row.health)))
        with self._transaction() as connection:
            _insert(connection, "detections", detections)
            _insert(connection, "states", states)
            _insert(connection, "health", health)

    def _last_time(self) -> float | None:
        """When the previous host last wrote."""
        times = [
            time
            for table in ("detections", "states", "health")
            for (time,) in self._connection.execute(
                f"SELECT time FROM {table} ORDER BY rowid DESC LIMIT 1"
            )
        ]
        return max(times, default=None)

    def _last_state(self) -> str:
        rows = self._connection.execute("SELECT state FROM states ORDER BY rowid DESC LIMIT 1")
        return str(found[0][0]) if (found := rows.fetchall()) else UNKNOWN

    def add_alarm(self, alarm: Alarm, *, publish: bool) -> bool:
        """Store an alarm durably. False if it was there already."""
        with self._transaction(durable=True) as connection:
            added = connection.execute(
                "INSERT OR IGNORE INTO alarms (time, node, id, details, unpublished)"
                " VALUES (?, ?, ?, ?, ?)",
                (alarm.time, alarm.node, alarm.id, json.dumps(alarm.details), publish),
            )
        return added.rowcount == 1

    def set_verdicts(self, alarms: Sequence[Alarm], verdict: bool, time: float) -> None:
        for alarm in alarms:
            if not alarm.stored:
                self.add_alarm(alarm, publish=False)
        with self._transaction(durable=True) as connection:
            connection.executemany(
                "UPDATE alarms SET verdict = ?, verdict_time = ?, verdict_unsent = 1 WHERE id = ?",
                [(verdict, time, alarm.id) for alarm in alarms],
            )

    def mark_published(self, alarm_id: str) -> None:
        self._connection.execute("UPDATE alarms SET unpublished = 0 WHERE id = ?", [alarm_id])

    def mark_verdict_sent(self, alarm_id: str) -> None:
        self._connection.execute("UPDATE alarms SET verdict_unsent = 0 WHERE id = ?", [alarm_id])

    def _alarms(self, clause: str, *parameters: object) -> list[Alarm]:
        rows = self._connection.execute(
            f"SELECT time, node, id, details, verdict FROM alarms {clause}", parameters
        )
        return [
            Alarm(
                self._site,
                time,
                node,
                alarm_id,
                json.loads(details),
                verdict=None if verdict is None else bool(verdict),
                stored=True,
            )
            for time, node, alarm_id, details, verdict in rows
        ]

    def latest_alarms(self, limit: int) -> list[Alarm]:
        return self._alarms("ORDER BY rowid DESC LIMIT ?", limit)[::-1]

    def find_alarm(self, alarm_id: str) -> Alarm | None:
        return next(iter(self._alarms("WHERE id = ?", alarm_id)), None)

    def unpublished_alarms(self, limit: int) -> list[Alarm]:
        return self._alarms("WHERE unpublished ORDER BY rowid LIMIT ?", limit)

    def unsent_verdicts(self) -> list[Alarm]:
        return self._alarms("WHERE verdict_unsent ORDER BY rowid")

    def replay_states(self) -> dict[str, bytes]:
        return dict(self._connection.execute("SELECT link, state FROM replay"))

    def save_replay_state(self, link: str, state: bytes) -> None:
        self._connection.execute("REPLACE INTO replay VALUES (?, ?)", (link, state))

    def timeline(self, start: float, end: float, limit: int) -> list[Json]:
        """The state at `start` and its changes until `end`; the newest, past the limit."""
        changes = self._connection.execute(
            "SELECT time, state FROM states WHERE time > ? AND time <= ?"
            " ORDER BY time DESC, rowid DESC LIMIT ?",
            (start, end, limit),
        ).fetchall()
        if len(changes) < limit:
            before = self._connection.execute(
                "SELECT state FROM states WHERE time <= ? ORDER BY time DESC, rowid DESC LIMIT 1",
                [start],
            ).fetchone()
            changes.append((start, before[0] if before else UNKNOWN))
        return [{"time": time, "state": state} for time, state in reversed(changes)]

    def prune(self, before: float) -> bool:
        """Delete some rows older than `before`. True if more remain."""
        more = False
        with self._transaction() as connection:
            for table, condition in (
                ("detections", ""),
                ("health", ""),
                # The newest old change still says what the state is.
                ("states", "AND time < (SELECT max(time) FROM states WHERE time < :before)"),
                ("alarms", "AND NOT unpublished"),
            ):
                deleted = connection.execute(
                    f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table}"
                    f" WHERE time < :before {condition} LIMIT {_PRUNE_ROWS})",
                    {"before": before},
                )
                more |= deleted.rowcount == _PRUNE_ROWS
        return more


def _insert(connection: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """In one statement: `executemany` would queue for the interpreter's lock after every row."""
    if rows:
        columns = ", ".join(f"json_extract(value, '$[{at}]')" for at in range(len(rows[0])))
        connection.execute(
            f"INSERT INTO {table} SELECT {columns} FROM json_each(?)", [json.dumps(rows)]
        )


def _code_text(values: Sequence[float]) -> str:
    return json.dumps([None if math.isnan(value) else value for value in values])
