/* Memory for Buffers: sizes are powers of two, and freed regions are kept for reuse, because a
 * page fault costs more than the work done on the page.
 *
 * Not thread-safe: callers hold the GIL.
 */
#ifndef MRFAST_PAGES_H
#define MRFAST_PAGES_H

#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef MRFAST_SANITIZE /* ASan watches only what malloc returns. */
#define SMALLEST_MAPPING ((size_t)-1)
#else
#define SMALLEST_MAPPING ((size_t)64 << 10)
#endif
#define HUGE_PAGE ((size_t)2 << 20)

/* One list for each power of two, linked through the regions' first words. */
static void *idle_regions[64];
static size_t idle_bytes, idle_limit = (size_t)32 << 20;

/* Unmaps idle regions above the given order, largest first, until `room` more bytes fit. */
static void evict_idle(int order, size_t room) {
    for (int larger = 63; larger > order; larger--) {
        while (idle_regions[larger] && idle_bytes + room > idle_limit) {
            void *victim = idle_regions[larger];
            idle_regions[larger] = *(void **)victim;
            idle_bytes -= (size_t)1 << larger;
            munmap(victim, (size_t)1 << larger);
        }
    }
}

static void limit_idle_pages(size_t limit) {
    idle_limit = limit;
    evict_idle(0, 0);
}

/* Rounds *size up to what was allocated. Returns NULL if there is no memory. */
static void *acquire_pages(size_t *size) {
    if (*size < SMALLEST_MAPPING) return malloc(*size);
    int order = 64 - __builtin_clzll(*size - 1);
    *size = (size_t)1 << order;
    void *region = idle_regions[order];
    if (region) {
        idle_regions[order] = *(void **)region;
        idle_bytes -= *size;
        return region;
    }
    region = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
    if (*size >= HUGE_PAGE) madvise(region, *size, MADV_HUGEPAGE);
#endif
    return region;
}

/* Keeps a region for reuse, or unmaps it if the idle limit would be passed. */
static void release_pages(void *region, size_t size) {
    if (size < SMALLEST_MAPPING) {
        free(region);
        return;
    }
    int order = __builtin_ctzll(size);
    /* Small regions are the ones asked for most often, so larger ones make way for them. */
    evict_idle(order, size);
    if (idle_bytes + size > idle_limit) {
        munmap(region, size);
        return;
    }
    *(void **)region = idle_regions[order];
    idle_regions[order] = region;
    idle_bytes += size;
}

#endif
