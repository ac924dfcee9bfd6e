"""Database connections and query results, as a variable may hold them."""

from dataclasses import dataclass

from drift_watch.lineage.python.data import Frame, stacked

ARROW = "an Arrow table"


@dataclass(eq=False)
class Connection:
    """To a database. It is also its own cursor."""

    address: str = ""  # how it was opened
    result: Frame | None = None  # of its latest query
    queries: int = 0


@dataclass(frozen=True, eq=False)
class OpaqueTable:
    """Data that is not a frame: the result of a query, or an input of another type."""

    frame: Frame
    kind: str  # in words
    connection: Connection | None = None  # whose later queries may take its place
    queries: int = 0  # that the connection had run

    @property
    def contents(self) -> Frame:
        if self.connection and self.connection.result and self.connection.queries > self.queries:
            return stacked([self.frame, self.connection.result])
        return self.frame.copy()
