/* Frames that end in memory which several processes share, and the pools that reuse that memory.
 *
 * Such a frame is contiguous like any other: its first bytes are private, and a sealed memfd is
 * mapped right after them. Only the process that made the memfd can write to it, and nobody can
 * shrink it. That process may write at any time, so nothing may parse the shared part.
 *
 * The maker must not reuse the memory while anybody can still read the frame. So each frame has a
 * token, the read end of a pipe, which travels with the memfd and which every holder keeps open.
 * The maker keeps the write end, and the kernel tells it when the last holder has let go or died.
 * The maker never waits for that. It takes other memory, and in the end leaves this to the holders.
 */
#ifndef BASE_SHARED_MEMORY_H
#define BASE_SHARED_MEMORY_H

#include <sys/stat.h>
#include <unistd.h>

#include "base/blob.h"
#include "base/list.h"
#include "base/status.h"

enum {
    /* Below this, copying through a socket costs less than passing descriptors. */
    WORTH_SHARING = 512 * 1024,
    /* The most private bytes that can come before the shared part. */
    SHARED_HEADROOM = 64 * 1024,
};

static inline void close_if_open(int fd) {
    if (fd >= 0) close(fd);
}

/* A memfd of that size, with no seals yet; or -1, as when descriptors are scarce. */
int shared_memory_new(const char *name, size_t size);

/* Whether another process's descriptor is a memfd with those seals that can be read without risk.
 */
bool shared_memory_is_safe(int memory, int seals, struct stat *facts);

typedef struct shared_part {
    size_t size;
    int memory, token; /* `memory` is -1 in a frame that cannot be passed on */
} shared_part;

/* Mappings that are kept for later frames. One thread at a time uses a pool. Its frames may be
 * released on any thread, and may outlive it. */
typedef struct shared_pool {
    list slots; /* the one used last comes first */
    size_t count;
} shared_pool;

void shared_pool_init(shared_pool *self);

/* Lets go of what has not been used for some seconds. Returns when to call it again, or NEVER. */
int64_t shared_pool_trim(shared_pool *self, int64_t now);
void shared_pool_clear(shared_pool *self);

/* A frame of `size` bytes to fill, with SHARED_HEADROOM bytes before it for shared_frame_prepend.
 * It is all private if no memory can be shared, as when descriptors are scarce. NULL when out of
 * memory. */
blob *shared_pool_lend(shared_pool *self, size_t size);

static inline void shared_frame_prepend(blob *lent, size_t size) {
    lent->data -= size;
    lent->size += size;
}

/* Puts together a frame that another process has sent, and takes over both descriptors. It trusts
 * neither, and fails with NCS_PROTOCOL. With a pool, later frames in the same memory find it
 * mapped, but the frame cannot be passed on. */
ncs_status shared_frame_open(shared_pool *pool, const blob *start, shared_part rest, blob **frame);

#endif
