/* System calls that Python's os module lacks. Each returns 0, or -1 with errno set; where the
 * platform has no such call, errno is ENOSYS.
 */
#ifndef MRFAST_SYSTEM_H
#define MRFAST_SYSTEM_H

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>

static int sys_punch_hole(int fd, off_t offset, off_t size) {
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

static int sys_start_writeback(int fd) { return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE); }

static int sys_exchange(const char *a, const char *b) {
    const unsigned exchange = 2; /* RENAME_EXCHANGE, which not every libc defines */
    return (int)syscall(SYS_renameat2, AT_FDCWD, a, AT_FDCWD, b, exchange);
}
#else
static int unavailable(void) {
    errno = ENOSYS;
    return -1;
}

static int sys_punch_hole(int fd, off_t offset, off_t size) { return unavailable(); }
static int sys_start_writeback(int fd) { return unavailable(); }
static int sys_exchange(const char *a, const char *b) { return unavailable(); }
#endif

#endif
