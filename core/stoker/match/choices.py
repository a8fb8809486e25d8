"""What a user can say about how a file is to be read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Choices:
    """Columns are named by the file's own headers or by the process's names."""

    targets: Sequence[str] = ()
    inputs: Sequence[str] = ()
    group: str | None = None
    sample: str | None = None
    time: str | None = None
    columns: Mapping[str, str] | str | os.PathLike[str] = field(default_factory=dict)
    """The process's names by header, or a TOML file of saved choices."""
    where: Sequence[str] = ()
    exclude: Sequence[str] = ()
    sheet: str | None = None
    reference: str | os.PathLike[str] | None = None
