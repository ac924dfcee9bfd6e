"""What the gate hands a SQL asset."""

from dataclasses import dataclass


@dataclass
class Staging:
    """Create `table`, fill it with the batch, and commit. Its schema exists, and it does not."""

    schema: str
    name: str
    contract_version: str | None = None  # set it if the producer says which version it sent

    @property
    def table(self) -> str:
        return f"{self.schema}.{self.name}"
