"""The fields of named tuples, of instances of plain classes, and of dates.

A `site` is a tuple of a field's name, its number among a date's fields, and what was last looked
up there: a class's tag, and the field's place in a value of that class.
"""

from libc.stdint cimport int64_t

from mrfast.compiler.machine cimport heap as h
from mrfast.compiler.machine.compare cimport EQUAL, difference
from mrfast.compiler.machine.heap cimport (
    Collection, Heap, Value, collection, define1, define2, define3, integer, leave
)
from mrfast.compiler.machine.objects cimport give_up, new_boxer
from mrfast.compiler.machine.table cimport ABSENT, find, find_or_add, key_at, value_at
from mrfast.compiler.primitives cimport dates

from mrfast.compiler.machine.classes import CLASSES, is_field, tuple_fields


cdef enum:
    NAME
    DATE_FIELD
    LAST_TAG
    LAST_PLACE


cdef Value new_instance(Heap heap, Value tag) noexcept:
    cdef Value made = h.new_collection(heap, h.INSTANCE, 8)
    made.tag = tag.integer
    return made


cdef Value inherits(Heap heap, Value owner, Value tag, Value name) noexcept:
    """Whether the value is of that class, and has no field that hides the class's attribute."""
    if (owner.kind != h.TUPLE and owner.kind != h.INSTANCE) or owner.tag != tag.integer:
        return h.boolean(False)
    return h.boolean(owner.kind == h.TUPLE or find(collection(owner), name) == ABSENT)


cdef Value attribute(Heap heap, Value owner, Value site) noexcept:
    if owner.kind != h.INSTANCE and (owner.kind != h.TUPLE or not owner.tag):
        return dates.field(owner, site.items[<int>DATE_FIELD].integer)
    if site.items[<int>LAST_TAG].integer != owner.tag and not look_up(heap, owner, site, False):
        return leave()
    cdef int64_t place = site.items[<int>LAST_PLACE].integer
    if owner.kind == h.TUPLE:
        return owner.items[place]
    cdef Collection* fields = collection(owner)
    cdef Value name = site.items[<int>NAME]
    if place >= fields.count or difference(key_at(fields, place)[0], name) != EQUAL:
        place = find(fields, name)
        if place < 0:
            return leave()
        site.items[<int>LAST_PLACE] = integer(place)
    return h.load_value(value_at(fields, place))


cdef Value set_attribute(Heap heap, Value owner, Value site, Value item) noexcept:
    """owner.name = item"""
    return set_field(heap, owner, site, item, True)


cdef Value object_set_attribute(Heap heap, Value owner, Value site, Value item) noexcept:
    """object.__setattr__(owner, name, item), by which a frozen dataclass is filled."""
    return set_field(heap, owner, site, item, False)


cdef inline Value set_field(
    Heap heap, Value owner, Value site, Value item, bint asks_class
) noexcept:
    if not h.may_change(heap, owner, h.INSTANCE):
        return leave()
    if site.items[<int>LAST_TAG].integer != owner.tag:
        if not look_up(heap, owner, site, asks_class):
            return leave()
    cdef int64_t place = find_or_add(heap, collection(owner), site.items[<int>NAME])
    if place < 0:
        return leave()
    value_at(collection(owner), place)[0] = item
    return h.none()


cdef bint look_up(Heap heap, Value owner, Value site, bint calls_setattr) noexcept:
    """Notes the owner's class at the site. Returns False if the name is no field of it."""
    try:
        kind, name = CLASSES[owner.tag], new_boxer(heap).box(site.items[<int>NAME])
        if owner.kind == h.TUPLE:
            site.items[<int>LAST_PLACE] = integer(tuple_fields(kind).index(name))
        elif not is_field(kind, name):
            return False
        elif calls_setattr and kind.__setattr__ is not object.__setattr__:
            return False
    except BaseException as error:
        give_up(heap, error)
        return False
    site.items[<int>LAST_TAG] = integer(owner.tag)
    return True


define1("new_instance", new_instance)
define3("inherits", inherits)
define2("attribute", attribute)
define3("set_attribute", set_attribute)
define3("object.__setattr__", object_set_attribute)
