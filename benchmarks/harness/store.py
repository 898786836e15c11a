"""The folder that keeps whatever is slow to make and the same every time."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Store:
    folder: Path
    texts: Sequence[Path] = ()
    """The user's own files or folders of English text."""

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """Return the file called `name`, which must say all that its content depends on."""
        path = self.folder / name
        if not path.exists():
            # An interrupted run must not leave half a file for the next to trust.
            with tempfile.TemporaryDirectory(dir=self.folder) as staging:
                staged = Path(staging, name)
                write(staged)
                staged.rename(path)
        return path
