"""The folder that keeps whatever is slow to make and the same every time."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


def files_under(path: Path) -> list[Path]:
    """The file itself, or all that the folder holds."""
    return sorted(filter(Path.is_file, [path, *path.rglob("*")]))


@dataclass(frozen=True)
class Store:
    folder: Path
    texts: Sequence[Path] = ()
    """The user's own files or folders of English text."""

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """Return the file or folder `name`, which must say all that its content depends on."""
        path = self.folder / name
        if not path.exists():
            # An interrupted run must not leave half a file for the next to trust.
            with tempfile.TemporaryDirectory(dir=self.folder) as staging:
                staged = Path(staging, name)
                write(staged)
                staged.rename(path)
        return path
