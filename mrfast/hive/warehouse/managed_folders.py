"""Deletes and moves the folders of managed tables, but never a LOCATION that lies in one."""

import logging
from functools import cached_property

from mrfast.hive.warehouse.catalog import Catalog
from mrfast.hive.warehouse.journal import Change, Place
from mrfast.io.filesystems.locations import is_local
from mrfast.io.writing.overlap import path_within
from mrfast.sql.errors import SqlError

log = logging.getLogger("mrfast.hive")


class ManagedFolders:
    """Adds such steps to one change."""

    def __init__(self, catalog: Catalog, change: Change) -> None:
        self._catalog, self._change = catalog, change

    def delete(self, folder: Place, dropped: str = "") -> None:
        """Deletes a folder, or warns that it is kept. The table `dropped` no longer needs it."""
        if other := self._user_of(folder, besides=dropped):
            log.warning(f"{self._catalog.path(folder)!r} is kept, since {other} has files in it")
        else:
            self._change.delete_folder(folder)

    def move(self, old: Place, new: Place) -> None:
        """Moves a folder, or raises."""
        if other := self._user_of(old):
            raise SqlError(f"{self._catalog.path(old)!r} cannot move: {other} has files in it")
        self._change.move(old, new)

    @cached_property
    def _locations(self) -> list[tuple[str, Place]]:
        return list(self._catalog.given_locations())

    def _user_of(self, folder: Place, besides: str = "") -> str | None:
        catalog, path = self._catalog, self._catalog.path(folder)
        for user, place in self._locations:
            # A remote location is not opened just to be compared with a local folder.
            is_alike = is_local(catalog.address_of(place)) == is_local(path)
            if user != besides and is_alike and path_within(path, catalog.path(place)) is not None:
                return user
        return None
