# Python strings to UTF-8 and back. Lone surrogates pass through, so every str survives.

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t

from mrfast.kernels.memory.buffer cimport Buffer, append


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    bytes PyUnicode_AsEncodedString(object text, const char* encoding, const char* errors)


cdef inline object utf8_of(object text, const char** data, size_t* size):
    """Points at a str's UTF-8, and returns the object that must outlive the pointer."""
    if PyUnicode_IS_COMPACT_ASCII(text):
        data[0], size[0] = <const char*>PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text)
        return text
    cdef bytes encoded = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass")
    data[0], size[0] = encoded, len(encoded)
    return encoded


cdef inline int append_utf8(Buffer out, object text) except -1:
    cdef const char* data
    cdef size_t size
    _owner = utf8_of(text, &data, &size)
    return append(out, data, size)


cdef inline object str_from(const uint8_t* data, size_t size):
    return PyUnicode_DecodeUTF8(<const char*>data, size, "surrogatepass")
