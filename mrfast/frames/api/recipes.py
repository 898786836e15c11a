"""Records how each Frame was built, so that it can be built again when an input's schema widens.

A relation is bound to its inputs' types: a union or a join has chosen its casts, and SQL has
chosen its functions. So a wider schema cannot be patched into a plan. The calls are replayed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto

from mrfast.errors import InputError
from mrfast.frames.api.inferred import InferredInput
from mrfast.frames.interchange.schemas import UnknownColumnError
from mrfast.frames.relations.basic import Opaque, Relation, Scan
from mrfast.frames.sources.file_source import FileSource
from mrfast.plan.nodes import upstream_first
from mrfast.runtime.engine import current_engine

Build = Callable[..., Relation]
"""Makes a relation from those of a recipe's parents. It holds nothing that a user can change."""


class NewColumns(Enum):
    """What an operation would do with a column of its input that the sample did not show."""

    IGNORED = auto()
    """As `select` does: it names the columns that it uses."""
    PASSED_ON = auto()
    """As `filter` does: the column would only appear in its result."""
    USED = auto()
    """As `distinct` does: the column might change the result's other columns, or its rows."""


class Doubt(Enum):
    """Which part of an inferred schema may be to blame for an error in building a plan."""

    NONE = auto()
    COLUMN_LIST = auto()
    TYPES = auto()


def doubt_of(error: Exception) -> Doubt:
    """Tells which part of an inferred schema may have caused an error."""
    if isinstance(error, UnknownColumnError):
        return Doubt.COLUMN_LIST
    return Doubt.TYPES if isinstance(error, TypeError) else Doubt.NONE


class Recipe:
    """A relation, and the way to make it again from those of its parents."""

    def __init__(
        self,
        build: Build,
        parents: Sequence[Recipe] = (),
        new_columns: NewColumns = NewColumns.PASSED_ON,
    ) -> None:
        self._widenings = InferredInput.widenings
        self._built_from: list[Relation] = [parent.relation for parent in parents]
        self._relation = build(*self._built_from)
        self._build, self.new_columns = build, new_columns
        self.may_change: bool = any(parent.may_change for parent in parents)
        self.parents: Sequence[Recipe] = parents if self.may_change else ()

    @property
    def relation(self) -> Relation:
        """The relation in its inputs' current types. Raises InputError if they make it invalid."""
        if not self._is_current():
            widenings = InferredInput.widenings
            for recipe in upstream_first(self, stop_at=Recipe._is_current):
                if not recipe._is_current():
                    recipe._refresh()
                    recipe._widenings = widenings
        return self._relation

    def inputs(self) -> dict[InferredInput, bool]:
        """Each input that it reads, and whether a further column there would change its result."""
        recipes = upstream_first(self)
        sensitive: set[Recipe] = {self}
        for recipe in reversed(recipes):
            passes_on = recipe.new_columns is NewColumns.PASSED_ON and recipe in sensitive
            if passes_on or recipe.new_columns is NewColumns.USED:
                sensitive.update(recipe.parents)
        return {r.input: r in sensitive for r in recipes if isinstance(r, _Reader)}

    def _is_current(self) -> bool:
        return not self.may_change or self._widenings == InferredInput.widenings

    def _refresh(self) -> None:
        """Builds the relation again if those of its parents, which are current, have changed."""
        relations = [parent._relation for parent in self.parents]
        if relations == self._built_from or _is_cached(self._relation):
            return
        try:
            self._relation, self._built_from = self._build(*relations), relations
        except (TypeError, ValueError) as error:
            causes = [cause for input in self.inputs() for cause in input.causes(str(error))]
            raise InputError(
                f"{'. '.join(causes)}. That makes the plan invalid: {error}. "
                "Cast the column, or give its type with schema="
            ) from error


class _Reader(Recipe):
    """A scan of files, which is rebuilt when the files' schema widens."""

    def __init__(self, input: InferredInput) -> None:
        super().__init__(lambda: Scan(input.source))
        self.input, self._source, self.may_change = input, input.source, True

    def _refresh(self) -> None:
        if self._source is not self.input.source:
            self._relation, self._source = self._build(), self.input.source


def fixed(relation: Relation) -> Recipe:
    """The recipe of a relation whose schema cannot change."""
    return Recipe(lambda: relation)


def reading(source: FileSource) -> Recipe:
    """The recipe of a scan of files."""
    input = InferredInput(source)
    try:
        return _Reader(input)
    except UnknownColumnError:  # `columns` or `schema` may name one that the sample lacks.
        if not (input.source.may_lack_columns and input.widen()):
            raise
    return _Reader(input)


def derived(
    build: Build,
    parents: Sequence[Recipe],
    new_columns: NewColumns,
    doubt: Callable[[Exception], Doubt] = doubt_of,
) -> Recipe:
    """A recipe on top of others. If a wider schema might cure an error, it widens and retries."""
    try:
        return Recipe(build, parents, new_columns)
    except (TypeError, ValueError) as error:
        if not resolve(doubt(error), parents):
            if doubt(error) is Doubt.TYPES:
                for remark in remarks_on(parents).values():
                    error.add_note(remark)
            raise
    return Recipe(build, parents, new_columns)


def remarks_on(recipes: Iterable[Recipe]) -> dict[str, str]:
    """What the readers say of columns whose spelling they detected, by the column's name."""
    inputs = (input for recipe in recipes for input in recipe.inputs())
    return {name: remark for input in inputs for name, remark in input.source.remarks.items()}


def resolve(doubt: Doubt, recipes: Sequence[Recipe]) -> bool:
    """Checks the doubted part of the inputs' schemas. Returns whether any of them widened."""
    if doubt is Doubt.NONE:
        return False
    widened = False
    for input in dict.fromkeys(input for recipe in recipes for input in recipe.inputs()):
        columns = input.source.schema.names if doubt is Doubt.TYPES else []
        widened |= input.check(columns, column_list=True)
    return widened


def _is_cached(relation: Relation) -> bool:
    """Rows that are in the cache were read in confirmed types, so they need not be made again."""
    return isinstance(relation, Opaque) and relation.node in current_engine().cache
