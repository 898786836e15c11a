from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer

from mrfast.compiler.machine.heap cimport Heap, Value


cdef Value decode_value(Heap heap, const uint8_t* row) noexcept
cdef Value decode_key(Heap heap, const uint8_t* key, size_t size, const uint8_t* row) noexcept
cdef int encode_value(Heap heap, Buffer out, Value value) except -1
cdef bint encode_plain(Heap heap, Buffer out, Value value, size_t most_members) except -1
cdef int encode_key(Heap heap, Buffer out, Value key) except -1
cdef int encode_key_part(Heap heap, Buffer out, Value key, int depth=*) except -1
cdef int encode_descending(Heap heap, Buffer out, Value key, int depth=*) except -1
