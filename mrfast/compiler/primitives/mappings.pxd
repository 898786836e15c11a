from mrfast.compiler.machine.heap cimport Heap, Value


cdef enum SetOperation:
    UNION
    INTERSECTION
    DIFFERENCE


cdef Value dict_item(Heap heap, Value table, Value key) noexcept
cdef Value set_dict_item(Heap heap, Value table, Value key, Value item) noexcept
cdef Value take_entry(Heap heap, Value table, Value key, Value default) noexcept
cdef Value copy_table(Heap heap, Value table) noexcept
cdef Value combine_sets(Heap heap, Value a, Value b, SetOperation operation) noexcept
cdef Value update(Heap heap, Value target, Value source) noexcept
cdef Value add_counters(Heap heap, Value a, Value b, bint in_place) noexcept
