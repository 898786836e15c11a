"""System calls that Python's os module lacks. They return False if they fail or do not exist."""

from libc.signal cimport SIGKILL
from posix.signal cimport kill
from posix.types cimport off_t, pid_t
from posix.unistd cimport getpid, getppid, usleep


cdef extern from "system.h" nogil:
    int sys_punch_hole(int fd, off_t offset, off_t size)
    int sys_start_writeback(int fd)
    int sys_exchange(const char* a, const char* b)


def punch_hole(int fd, off_t offset, off_t size):
    """Gives the space of part of a file back to the system."""
    cdef int status
    with nogil:
        status = sys_punch_hole(fd, offset, size)
    return status == 0


def start_writeback(int fd):
    """Starts writing a file to disk now, so that a later fsync has little left to wait for."""
    cdef int status
    with nogil:
        status = sys_start_writeback(fd)
    return status == 0


def exchange(bytes a not None, bytes b not None):
    """Swaps two paths atomically."""
    return sys_exchange(a, b) == 0


def die_with(pid_t parent):
    """Blocks until the parent has gone, then kills the process group that this process leads.

    It never takes the GIL back, so it works however busy the other threads are.
    """
    with nogil:
        while getppid() == parent:
            usleep(100_000)
        kill(-getpid(), SIGKILL)
