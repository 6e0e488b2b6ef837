/* Making, mapping and reusing shared memory. */
#include "base/shared_memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL,
    MAX_SLOTS = 32,
    /* Each frame also takes two of the 65,530 mappings that Linux allows a process by default. */
    MAX_DESCRIPTOR = 16384,
};

#define KEPT_FOR (10 * SECOND)

/* A new descriptor gets the lowest free number, so a high one means that many are in use. Frames
 * leave half of them to the program. */
static bool can_spare(int fd) {
    struct rlimit limit;
    return fd >= 0 && fd < MAX_DESCRIPTOR && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)fd < limit.rlim_cur / 2;
}

/* Growing a file past the process's limit would end the process with SIGXFSZ. */
int shared_memory_new(const char *name, size_t size) {
    struct rlimit limit;
    int memory = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (can_spare(memory) && getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur &&
        ftruncate(memory, (off_t)size) == 0)
        return memory;
    close_if_open(memory);
    return -1;
}

/* Huge pages can run out, and a read would then end the process with SIGBUS. */
bool shared_memory_is_safe(int memory, int seals, struct stat *facts) {
    struct statfs home;
    int present = fcntl(memory, F_GET_SEALS);
    return present >= 0 && (present & seals) == seals && fstatfs(memory, &home) == 0 &&
           home.f_type == TMPFS_MAGIC && fstat(memory, facts) == 0 &&
           (fcntl(memory, F_GETFL) & O_ACCMODE) != O_WRONLY;
}

/* Mappings. Each is a blob of the whole memfd, with the headroom before it. */

static void unmap(blob *dead) {
    munmap(dead->data - SHARED_HEADROOM, SHARED_HEADROOM + dead->size);
    free(dead);
}

static blob *map(int memory, size_t size, int access) {
    blob *made = malloc(sizeof *made);
    uint8_t *start =
        made ? mmap(NULL, SHARED_HEADROOM + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
             : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(made);
        return NULL;
    }
    *made = (blob){1, size, start + SHARED_HEADROOM, unmap, NULL};
    if (mprotect(start, SHARED_HEADROOM, PROT_READ | PROT_WRITE) == 0 &&
        mmap(made->data, size, access, MAP_SHARED | MAP_FIXED, memory, 0) != MAP_FAILED)
        return made;
    unmap(made);
    return NULL;
}

/* Frames */

typedef struct shared_frame {
    blob bytes;
    shared_part part;
    blob *mapping;
} shared_frame;

static void free_frame(blob *dead) {
    shared_frame *old = (shared_frame *)dead;
    blob_release(old->mapping);
    close_if_open(old->part.memory);
    close(old->part.token);
    free(old);
}

/* It takes over the descriptors, unless it gives NULL. */
static blob *frame_in(blob *mapping, shared_part part) {
    shared_frame *made = malloc(sizeof *made);
    if (!made) return NULL;
    *made = (shared_frame){
        {1, part.size, mapping->data, free_frame, &made->part}, part, blob_retain(mapping)};
    return &made->bytes;
}

static blob *private_frame(size_t size) {
    blob *made = blob_new(SHARED_HEADROOM + size);
    if (!made) return NULL;
    made->data += SHARED_HEADROOM;
    made->size = size;
    return made;
}

/* Pools */

typedef struct slot {
    list in_pool;
    blob *mapping;
    int64_t used_at;
    ino_t inode; /* of another process's memory */
    int memory;  /* the rest is for our own */
    int watch;   /* the write end of the last frame's token */
} slot;

static void free_slot(shared_pool *self, slot *old) {
    list_remove(&old->in_pool);
    self->count--;
    blob_release(old->mapping);
    close_if_open(old->memory);
    close_if_open(old->watch);
    free(old);
}

static slot *use_slot(shared_pool *self, slot *one) {
    list_remove(&one->in_pool);
    list_insert_before(self->slots.next, &one->in_pool);
    one->used_at = clock_steady();
    return one;
}

/* It takes its own reference to the mapping. NULL when out of memory. */
static slot *add_slot(shared_pool *self, blob *mapping) {
    slot *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (slot){.mapping = blob_retain(mapping), .memory = -1, .watch = -1};
    if (++self->count > MAX_SLOTS) free_slot(self, LIST_BACK(&self->slots, slot, in_pool));
    return use_slot(self, added);
}

static bool is_free(const slot *one) {
    if (atomic_load(&one->mapping->references) > 1) return false;
    struct pollfd no_readers = {.fd = one->watch};
    return one->watch < 0 || poll(&no_readers, 1, 0) > 0;
}

void shared_pool_init(shared_pool *self) {
    *self = (shared_pool){0};
    list_init(&self->slots);
}

int64_t shared_pool_trim(shared_pool *self, int64_t now) {
    int64_t next = NEVER;
    LIST_EACH (each, &self->slots, slot, in_pool) {
        if (each->used_at + KEPT_FOR > now)
            next = each->used_at + KEPT_FOR;
        else
            free_slot(self, each);
    }
    return next;
}

void shared_pool_clear(shared_pool *self) {
    shared_pool_trim(self, NEVER);
}

/* Lending */

static bool fits(size_t size, size_t capacity) {
    return size <= capacity && capacity <= 2 * size;
}

/* The seal against writing spares the mapping that exists already. Pages cost nothing until they
 * are touched, so there is room for frames that vary in size. */
static slot *make_slot(shared_pool *self, size_t size) {
    size_t capacity = size + size / 4;
    int memory = shared_memory_new("ncs-frame", capacity);
    blob *mapping = memory >= 0 ? map(memory, capacity, PROT_READ | PROT_WRITE) : NULL;
    slot *made = mapping && fcntl(memory, F_ADD_SEALS, SEALS) == 0 ? add_slot(self, mapping) : NULL;
    blob_release(mapping);
    if (made)
        made->memory = memory;
    else
        close_if_open(memory);
    return made;
}

static slot *find_slot(shared_pool *self, size_t size) {
    LIST_EACH (each, &self->slots, slot, in_pool)
        if (fits(size, each->mapping->size) && is_free(each)) return use_slot(self, each);
    return make_slot(self, size);
}

static blob *lend_slot(slot *one, size_t size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return NULL;
    close_if_open(one->watch);
    one->watch = ends[1];
    shared_part part = {size, fcntl(one->memory, F_DUPFD_CLOEXEC, 0), ends[0]};
    blob *frame = can_spare(part.memory) ? frame_in(one->mapping, part) : NULL;
    if (frame) return frame;
    close_if_open(part.memory);
    close(part.token);
    return NULL;
}

blob *shared_pool_lend(shared_pool *self, size_t size) {
    slot *found = size >= WORTH_SHARING ? find_slot(self, size) : NULL;
    blob *frame = found ? lend_slot(found, size) : NULL;
    return frame ? frame : private_frame(size);
}

/* Receiving */

static bool is_safe(shared_part rest, struct stat *memory) {
    struct stat token;
    return rest.size && shared_memory_is_safe(rest.memory, SEALS, memory) &&
           fits(rest.size, (size_t)memory->st_size) && fstat(rest.token, &token) == 0 &&
           S_ISFIFO(token.st_mode);
}

/* Each mapping has one headroom, so it serves one frame at a time. */
static blob *find_mapping(shared_pool *pool, int memory, const struct stat *facts) {
    if (!pool) return map(memory, (size_t)facts->st_size, PROT_READ);
    LIST_EACH (each, &pool->slots, slot, in_pool)
        if (each->inode == facts->st_ino && is_free(each))
            return blob_retain(use_slot(pool, each)->mapping);
    blob *mapping = map(memory, (size_t)facts->st_size, PROT_READ);
    slot *added = mapping ? add_slot(pool, mapping) : NULL;
    if (added) added->inode = facts->st_ino;
    return mapping;
}

static blob *receive(shared_pool *pool, shared_part rest, const struct stat *facts) {
    blob *mapping = find_mapping(pool, rest.memory, facts), *frame = NULL;
    if (mapping && can_spare(rest.token))
        frame = frame_in(mapping, (shared_part){rest.size, pool ? -1 : rest.memory, rest.token});
    else if (mapping && (frame = private_frame(rest.size)))
        memcpy(frame->data, mapping->data, rest.size);
    blob_release(mapping);
    return frame;
}

ncs_status shared_frame_open(shared_pool *pool, const blob *start, shared_part rest, blob **frame) {
    struct stat facts;
    bool is_valid = start->size <= SHARED_HEADROOM && is_safe(rest, &facts);
    blob *made = *frame = is_valid ? receive(pool, rest, &facts) : NULL;
    if (!made || !made->shared || pool) close(rest.memory);
    if (!made || !made->shared) close(rest.token);
    if (!is_valid) return fail(NCS_PROTOCOL, "it shared memory that is not safe to read");
    if (!made) return fail_memory();
    shared_frame_prepend(made, start->size);
    memcpy(made->data, start->data, start->size);
    return NCS_OK;
}
