/* Counting the bytes that a peer has not read. */
#include "base/unread_bytes.h"

#include <stdlib.h>

/* The limits on the number of messages bound smaller frames well enough. */
enum { WORTH_COUNTING = 512 };

struct unread_bytes {
    atomic_size_t held; /* the bytes, plus 1 until its owner releases it */
};

typedef struct counted_frame {
    blob bytes;
    blob *frame;
    unread_bytes *counter;
} counted_frame;

unread_bytes *unread_bytes_new(void) {
    unread_bytes *self = malloc(sizeof *self);
    if (self) atomic_init(&self->held, 1);
    return self;
}

static void subtract(unread_bytes *self, size_t amount) {
    if (atomic_fetch_sub(&self->held, amount) == amount) free(self);
}

void unread_bytes_release(unread_bytes *self) {
    if (self) subtract(self, 1);
}

static void free_counted(blob *dead) {
    counted_frame *old = (counted_frame *)dead;
    subtract(old->counter, dead->size);
    blob_release(old->frame);
    free(old);
}

blob *unread_bytes_track(unread_bytes *self, blob *frame) {
    if (frame->size < WORTH_COUNTING) return blob_retain(frame);
    counted_frame *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (counted_frame){
        {1, frame->size, frame->data, free_counted, frame->shared}, blob_retain(frame), self};
    atomic_fetch_add(&self->held, frame->size);
    return &added->bytes;
}

size_t unread_bytes_total(const unread_bytes *self) {
    return atomic_load(&self->held) - 1;
}
