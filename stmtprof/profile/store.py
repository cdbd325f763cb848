"""Saving and loading a profile. docs/profile-format.md describes the file."""

import json
import math
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, count, starmap
from operator import attrgetter
from types import NoneType
from typing import Any
from urllib.parse import quote

from stmtprof.errors import Error
from stmtprof.profile.atomic import replacing
from stmtprof.profile.data import ProfileData
from stmtprof.profile.schema import APPLICATION_ID, TABLES, VERSION, Column, Table

_SQLITE_MAGIC = b"SQLite format 3\0"
_APPLICATION_ID_AT = slice(68, 72)
_USUAL_VALUES = {"state": "measured", "exact": 1, "samples": 0}


class _Damage(Exception):
    """The file breaks a rule of the format that SQLite does not enforce."""


def save(data: ProfileData, path: str | os.PathLike[str]) -> None:
    """Write the profile. If that fails, whatever was at `path` is unchanged."""
    try:
        # Nobody else knows the temporary file, and cluster file systems often refuse locks.
        with replacing(os.fspath(path)) as temporary, closing(_connect(temporary, "nolock=1")) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("PRAGMA synchronous = OFF")
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {VERSION}")
            for table in TABLES:
                _write_table(database, table, getattr(data, table.name))
            database.commit()
    except sqlite3.OperationalError as error:
        raise Error(f"Cannot write {path}: {error}.\nFree some space, or choose another place.") from error


def load(path: str | os.PathLike[str]) -> ProfileData:
    """Read a profile. Every value of the result has its declared type, and every index is in range."""
    _require_profile(os.fspath(path))
    try:
        with closing(_connect(os.fspath(path), "immutable=1")) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise Error(
                    f"{path} is from a newer stmtprof: it has format {version}, and this one reads {VERSION}."
                    "\nUpgrade stmtprof, or record the profile again."
                )
            return _read_tables(database)
    # Broken JSON or UTF-8 is a ValueError, JSON nested without end a RecursionError, a stray id the last two.
    except (sqlite3.Error, _Damage, ValueError, RecursionError, IndexError, TypeError) as error:
        raise Error(f"{path} is damaged: {error}.\nCopy it again, or record a new profile.") from error


def is_profile(path: str) -> bool:
    """Whether the file claims to be a profile, of any version, sound or not. Raises OSError if unreadable."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        header = file.read(_APPLICATION_ID_AT.stop)
    return header.startswith(_SQLITE_MAGIC) and int.from_bytes(header[_APPLICATION_ID_AT]) == APPLICATION_ID


def _require_profile(path: str) -> None:
    try:
        os.stat(path)
        recognised = is_profile(path)
    except FileNotFoundError as error:
        raise Error(f"There is no profile {path}.\nRecord one with: stmtprof run -- PROGRAM") from error
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror}.\nCheck the path and its permissions.") from error
    if not recognised:
        raise Error(f"{path} is not a stmtprof profile, or is damaged.\nName a file that stmtprof run saved.")


def _connect(path: str, parameters: str) -> sqlite3.Connection:
    return sqlite3.connect(f"file://{quote(os.fsencode(os.path.realpath(path)))}?{parameters}", uri=True)


def _write_table(database: sqlite3.Connection, table: Table, rows: list[Any]) -> None:
    database.execute(table.declaration)
    columns = [_encoded(column, map(attrgetter(column.name), rows)) for column in table.columns]
    database.executemany(f"INSERT INTO {table.name} VALUES (?{', ?' * len(columns)})", zip(count(), *columns))


def _encoded(column: Column, values: Iterable[Any]) -> Iterable[Any]:
    # Numbers are converted because sqlite3 would silently store numpy's as BLOBs.
    if column.is_list:
        return (json.dumps(list(map(column.kind, items)), separators=(",", ":")) for items in values)
    convert = _text_or_blob if column.kind is str else column.kind
    if column.nullable:
        return (None if value is None else convert(value) for value in values)
    return map(convert, values)


def _text_or_blob(text: str) -> str | bytes:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape")
    return text


def _read_tables(database: sqlite3.Connection) -> ProfileData:
    # A view under a table's name could compute rows for ever.
    present = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    data = ProfileData()
    for table in TABLES:
        if table.name not in present:
            raise _Damage(f"it has no table {table.name}")
        size, lowest, highest = database.execute(
            f"SELECT (SELECT count(*) FROM {table.name}), (SELECT min(id) FROM {table.name}), "
            f"(SELECT max(id) FROM {table.name})"
        ).fetchone()
        if size and (lowest, highest) != (0, size - 1):
            raise _Damage(f"rows of {table.name} are missing")
        columns = [
            _decoded(f"{table.name}.{column.name}", column, _stored(database, table, column, size), data)
            for column in table.columns
        ]
        getattr(data, table.name).extend(starmap(table.row_type, zip(*columns, strict=True)))
    if not data.runs:
        raise _Damage("it holds no run")
    return data


def _stored(database: sqlite3.Connection, table: Table, column: Column, size: int) -> list[Any]:
    """A whole column. sqlite3 is slow for each value that it hands over, so it is handed few."""
    # Qualified, because SQLite takes a bare quoted name that it does not know for a string.
    name, rows = f'{table.name}."{column.name}"', f"{table.name} NOT INDEXED"
    values: list[Any]
    if column.kind is float or column.name in _USUAL_VALUES:
        # Only the exceptions. JSON would round times, and most are 0 since most statements get no sample.
        usual = _USUAL_VALUES.get(column.name, None if column.nullable else 0.0)
        values = [usual] * size
        for index, value in database.execute(
            f"SELECT id, {name} FROM {rows} WHERE {name} IS NOT ?", (usual,)
        ):
            values[index] = value
    elif column.is_list or column.kind is str:
        values = [value for (value,) in database.execute(f"SELECT {name} FROM {rows}")]
    else:
        values = json.loads(database.execute(f"SELECT json_group_array({name}) FROM {rows}").fetchone()[0])
    return values


def _decoded(name: str, column: Column, values: Sequence[Any], data: ProfileData) -> Sequence[Any]:
    if column.is_list:
        _check_types(name, values, {str})
        lists: list[Any] = json.loads(f"[{','.join(values)}]")
        _check_types(name, lists, {list})
        _check(name, column, list(chain.from_iterable(lists)), data)
        return lists
    if column.kind is str and bytes in set(map(type, values)):
        values = [text.decode(errors="surrogateescape") if type(text) is bytes else text for text in values]
    _check(name, column, values, data)
    return list(map(bool, values)) if column.kind is bool else values


def _check(name: str, column: Column, values: Sequence[Any], data: ProfileData) -> None:
    stored_type = int if column.kind is bool else column.kind
    _check_types(name, values, {stored_type, NoneType} if column.nullable else {stored_type})
    if column.nullable:
        values = list(set(values) - {None})
    if not values:
        return
    if column.references and not 0 <= min(values) <= max(values) < len(getattr(data, column.references)):
        raise _Damage(f"{name} refers to a row of {column.references} that does not exist")
    if column.choices and not column.choices.issuperset(values):
        raise _Damage(f"{name} holds an unknown value")
    if column.kind is float and not math.isfinite(sum(values)):
        raise _Damage(f"{name} holds an infinite time")


def _check_types(name: str, values: Iterable[Any], allowed: set[type]) -> None:
    if not allowed.issuperset(map(type, values)):
        raise _Damage(f"{name} holds a value of the wrong type")
