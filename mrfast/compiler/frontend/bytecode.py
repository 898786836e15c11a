"""Reads the bytecode of CPython 3.11 to 3.14 as one small set of operations.

This is the only module that knows about versions. An opcode that it does not know becomes the
operation "unsupported", so a new release costs speed and never correctness.
"""

import dis
import operator
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple


class BytecodeOperation(NamedTuple):
    """`name` is that of the method of StackOperations or CallFrame that carries it out."""

    name: str
    arguments: tuple[Any, ...]
    offset: int
    line: int | None


JUMPS = ("jump", "jump_if", "jump_if_none", "jump_if_or_pop", "for_iter")
"""Operations whose first argument is an offset."""

_VERSION = sys.version_info[:2]

_IGNORED = frozenset(
    "CACHE COPY_FREE_VARS END_SEND GET_YIELD_FROM_ITER NOP NOT_TAKEN PRECALL RESUME".split()
)

# Opcodes that are one operation with these arguments.
_FIXED: dict[str, tuple[Any, ...]] = {
    "BINARY_SLICE": ("slice",),
    "BINARY_SUBSCR": ("binary", "[]"),
    "CHECK_EXC_MATCH": ("match_exception",),
    "DELETE_SUBSCR": ("delete_item",),
    "FORMAT_SIMPLE": ("format", False),
    "FORMAT_WITH_SPEC": ("format", True),
    "GET_ITER": ("get_iterator",),
    "LIST_TO_TUPLE": ("apply", tuple),
    "LOAD_ASSERTION_ERROR": ("constant", AssertionError),
    "MATCH_SEQUENCE": ("match_sequence",),
    "POP_EXCEPT": ("pop",),
    "POP_ITER": ("pop",),
    "POP_TOP": ("pop",),
    "PUSH_EXC_INFO": ("enter_handler",),
    "PUSH_NULL": ("null",),
    "RERAISE": ("throw", 1),
    "RETURN_GENERATOR": ("constant", None),
    "RETURN_VALUE": ("return_value",),
    "STORE_SUBSCR": ("store_item",),
    "TO_BOOL": ("apply", bool),
    "UNARY_INVERT": ("apply", operator.invert),
    "UNARY_NEGATIVE": ("apply", operator.neg),
    "UNARY_NOT": ("apply", operator.not_),
    "UNARY_POSITIVE": ("apply", operator.pos),
    "YIELD_VALUE": ("yield_value",),
}

# Opcodes that are one operation, which takes their number.
_BY_NUMBER = {
    "BUILD_CONST_KEY_MAP": "build_keyed_dict",
    "BUILD_LIST": "build_list",
    "BUILD_MAP": "build_dict",
    "BUILD_SET": "build_set",
    "BUILD_SLICE": "build_slice",
    "BUILD_STRING": "build_string",
    "BUILD_TUPLE": "build_tuple",
    "CALL": "call",
    "CONTAINS_OP": "contains",
    "COPY": "copy",
    "DELETE_FAST": "delete_local",
    "DICT_MERGE": "dict_merge",
    "DICT_UPDATE": "dict_update",
    "IS_OP": "is_same",
    "LIST_APPEND": "list_append",
    "LIST_EXTEND": "list_extend",
    "LOAD_CLOSURE": "load_local",
    "LOAD_DEREF": "load_cell",
    "LOAD_FAST": "load_local",
    "LOAD_FAST_AND_CLEAR": "save_local",
    "LOAD_FAST_BORROW": "load_local",
    "LOAD_FAST_CHECK": "load_local",
    "MAKE_CELL": "make_cell",
    "MAP_ADD": "dict_add",
    "RAISE_VARARGS": "throw",
    "SET_ADD": "set_add",
    "SET_FUNCTION_ATTRIBUTE": "set_function_part",
    "SET_UPDATE": "set_update",
    "STORE_DEREF": "store_cell",
    "STORE_FAST": "store_local",
    "SWAP": "swap",
    "UNPACK_SEQUENCE": "unpack",
}

# Opcodes that are one operation, which takes the name or the constant that they refer to.
_BY_VALUE = {
    "COMPARE_OP": "binary",
    "IMPORT_FROM": "import_from",
    "IMPORT_NAME": "import_module",
    "JUMP_BACKWARD": "jump",
    "JUMP_BACKWARD_NO_INTERRUPT": "jump",
    "JUMP_FORWARD": "jump",
    "LOAD_CONST": "constant",
    "LOAD_SMALL_INT": "constant",
    "STORE_ATTR": "store_attribute",
    "STORE_GLOBAL": "store_global",
}

_PAIRS = {
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("load_local", "load_local"),
    "LOAD_FAST_LOAD_FAST": ("load_local", "load_local"),
    "STORE_FAST_LOAD_FAST": ("store_local", "load_local"),
    "STORE_FAST_STORE_FAST": ("store_local", "store_local"),
}

_INTRINSICS: dict[str, list[tuple[Any, ...]]] = {
    "INTRINSIC_LIST_TO_TUPLE": [("apply", tuple)],
    "INTRINSIC_STOPITERATION_ERROR": [],
    "INTRINSIC_UNARY_POSITIVE": [("apply", operator.pos)],
}
_CONVERSIONS = (None, str, repr, ascii)
_COMMON_CONSTANTS = (AssertionError, NotImplementedError, tuple, all, any)
_PLAIN_NAMES = {
    "BEFORE_WITH": "a with statement",
    "LOAD_BUILD_CLASS": "a class statement",
    "LOAD_SPECIAL": "a with statement",
    "LOAD_SUPER_ATTR": "super()",
    "MATCH_CLASS": "a class pattern",
    "MATCH_MAPPING": "a mapping pattern",
    "STORE_SLICE": "assignment to a slice",
}


def operations(code: CodeType) -> list[BytecodeOperation]:
    """In order of offset. Every opcode gives at least one, so that any can be jumped to."""
    found = []
    line, prefix = code.co_firstlineno, None
    for step in dis.get_instructions(code):
        # A jump to an opcode that has a long argument leads to its first EXTENDED_ARG.
        offset = step.offset if prefix is None else prefix
        prefix = offset if step.opname == "EXTENDED_ARG" else None
        if prefix is not None:
            continue
        line = step.positions.lineno if step.positions and step.positions.lineno else line
        for name, *arguments in list(_translated(step, code)) or [("nothing",)]:
            found.append(BytecodeOperation(name, tuple(arguments), offset, line))
    return found


def handlers(code: CodeType) -> list[Any]:
    """The exception table: entries with `start`, `end`, `target`, `depth` and `lasti`."""
    return list(vars(dis.Bytecode(code))["exception_entries"])


def _translated(step: dis.Instruction, code: CodeType) -> Iterator[tuple[Any, ...]]:
    name, number = step.opname, step.arg or 0
    if name in _BY_NUMBER:
        yield _BY_NUMBER[name], number
    elif name in _BY_VALUE:
        yield _BY_VALUE[name], step.argval
    elif name in _FIXED:
        yield _FIXED[name]
    elif name in _PAIRS:
        yield from zip(_PAIRS[name], divmod(number, 16), strict=True)
    elif name.startswith("POP_JUMP_"):
        is_about_none = name.endswith("NONE")
        wanted = name.endswith("IF_NONE" if is_about_none else "IF_TRUE")
        yield "jump_if_none" if is_about_none else "jump_if", step.argval, wanted
    elif name not in _IGNORED:
        yield from _irregular(step, number, code)


def _irregular(step: dis.Instruction, number: int, code: CodeType) -> list[tuple[Any, ...]]:
    match step.opname:
        case "BINARY_OP":
            return [("binary", step.argrepr)]
        case "LOAD_GLOBAL":
            loads = [("load_global", step.argval), *[("null",)] * (number & 1)]
            return loads if _VERSION >= (3, 13) else loads[::-1]
        case "LOAD_ATTR" if _VERSION < (3, 12) or not number & 1:
            return [("attribute", step.argval)]
        case "LOAD_ATTR" | "LOAD_METHOD":
            return [("method", step.argval), ("null",)]
        case "KW_NAMES":
            return [("constant", code.co_consts[number]), ("name_arguments",)]
        case "CALL_KW":
            return [("name_arguments",), ("call", number)]
        case "CALL_FUNCTION_EX":
            return [("call_with_star", _VERSION >= (3, 14) or bool(number & 1))]
        case "CALL_INTRINSIC_1" if step.argrepr in _INTRINSICS:
            return list(_INTRINSICS[step.argrepr])
        case "MAKE_FUNCTION":
            parts = [("set_function_part", part) for part in (8, 4, 2, 1) if number & part]
            return [("make_function",), *parts]
        case "RETURN_CONST":
            return [("constant", step.argval), ("return_value",)]
        case "LOAD_COMMON_CONSTANT" if number < len(_COMMON_CONSTANTS):
            return [("constant", _COMMON_CONSTANTS[number])]
        case "UNPACK_EX":
            return [("unpack_with_star", number & 0xFF, number >> 8)]
        case "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP":
            return [("jump_if_or_pop", step.argval, "TRUE" in step.opname)]
        case "FOR_ITER":
            return [("for_iter", step.argval)]
        case "END_FOR":
            # Our loops end with nothing on the stack, but from 3.13 a pop follows.
            return [("null",)] if _VERSION >= (3, 13) else []
        case "SEND":
            return [("pop",), ("yield_from",), ("jump", step.argval)]
        case "GET_LEN":
            return [("copy", 1), ("apply", len)]
        case "CONVERT_VALUE":
            return [("apply", _CONVERSIONS[number])]
        case "FORMAT_VALUE":
            has_spec, convert = bool(number & 4), _CONVERSIONS[number & 3]
            beneath = [("swap", 2)] * has_spec
            converted = [*beneath, ("apply", convert), *beneath] if convert else []
            return [*converted, ("format", has_spec)]
    return [("unsupported", _PLAIN_NAMES.get(step.opname, f"the opcode {step.opname}"))]
