"""The store's tables, in SQLite or PostgreSQL. Ids are keyed digests, and all else is encrypted."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import exc

from chartsieve.domain.errors import ChartDown, ChartsieveError

FORMAT = "1"
_WAIT_SECONDS = 10
_Digest = sql.String(32)

schema = sql.MetaData()
about = sql.Table(
    "chart_about",
    schema,
    sql.Column("name", sql.String(16), primary_key=True),
    sql.Column("value", sql.Text, nullable=False),
)
versions = sql.Table(
    "chart_versions",
    schema,
    sql.Column("record", _Digest, primary_key=True),
    sql.Column("patient", _Digest, nullable=False, index=True),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
)
# A record can be taken back by its own name, or by that of anything that it is part of.
names = sql.Table(
    "chart_names",
    schema,
    sql.Column("name", _Digest, primary_key=True),
    sql.Column("record", _Digest, primary_key=True, index=True),
)
recalls = sql.Table(
    "chart_recalls",
    schema,
    sql.Column("name", _Digest, primary_key=True),
    sql.Column("cause", sql.String(16), primary_key=True),
    sql.Column("patient", _Digest, nullable=False, index=True),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
)
links = sql.Table(
    "chart_links",
    schema,
    sql.Column("record", _Digest, nullable=False, index=True),
    sql.Column("holder", _Digest, nullable=False, index=True),
    sql.Column("other", _Digest, nullable=False, index=True),
    sql.Column("holder_issuer", _Digest, nullable=False),
    sql.Column("is_merge", sql.Boolean, nullable=False),
)
# Redelivered messages that arrived before this time must not bring an erased patient back.
erasures = sql.Table(
    "chart_erasures",
    schema,
    sql.Column("patient", _Digest, primary_key=True),
    sql.Column("time", sql.Double, nullable=False),
)


class Database:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine

    @classmethod
    def in_memory(cls) -> "Database":
        # With a pool of one, threads take turns at the only connection.
        pool = {"poolclass": sql.QueuePool, "pool_size": 1, "max_overflow": 0}
        return cls(sql.create_engine("sqlite://", connect_args={"check_same_thread": False}, **pool))

    @classmethod
    def in_file(cls, file: Path) -> "Database":
        url = sql.URL.create("sqlite", database=str(file))
        engine = sql.create_engine(url, connect_args={"timeout": _WAIT_SECONDS}, hide_parameters=True)

        @sql.event.listens_for(engine, "do_connect")
        def make_private_file(*_: Any) -> None:
            # Opening and closing a file that exists would drop the locks of this process's other connections.
            if not file.exists():
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                file.touch(mode=0o600)

        @sql.event.listens_for(engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
                connection.execute(f"PRAGMA {pragma}")

        return cls(engine)

    @classmethod
    def at(cls, address: str) -> "Database":
        try:
            url = sql.make_url(address)
        except (exc.ArgumentError, ValueError):
            url = None
        if url and url.get_backend_name() == "sqlite" and url.database:
            return cls.in_file(Path(url.database))
        if not url or url.get_backend_name() not in ("postgres", "postgresql"):
            raise ChartsieveError(
                "bad setting: CHART: give true, or a URL such as postgresql://user@host/database"
            )
        waits = {
            "connect_timeout": _WAIT_SECONDS,
            "tcp_user_timeout": 3000 * _WAIT_SECONDS,
            "keepalives_idle": 30,
        }
        url = url.set(drivername="postgresql+psycopg")
        return cls(sql.create_engine(url, connect_args=waits, pool_pre_ping=True, hide_parameters=True))

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            # The driver's words name the server and the cause. The statement and its values are left out.
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise ChartDown(f"the chart's store cannot be used: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """Writers take turns, even across machines, since each decides by what it has just read."""
        with self.reading() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # A worker that freezes in its turn must not keep the others waiting for ever.
                connection.exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = '{3 * _WAIT_SECONDS}s'"
                )
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('chartsieve chart'))")
            yield connection

    def close(self) -> None:
        self._engine.dispose()
