/* A tab. */
#include "transport/zmq/unread_bytes.h"

#include <stdlib.h>

/* The limits on the number of messages bound smaller frames well enough. */
enum { WORTH_COUNTING = 512 };

struct tab {
    atomic_size_t held; /* the bytes, and 1 until it is closed */
};

typedef struct item {
    blob bytes;
    blob *frame;
    tab *tab;
} item;

tab *tab_open(void) {
    tab *self = malloc(sizeof *self);
    if (self) atomic_init(&self->held, 1);
    return self;
}

static void pay(tab *self, size_t amount) {
    if (atomic_fetch_sub(&self->held, amount) == amount) free(self);
}

void tab_close(tab *self) {
    if (self) pay(self, 1);
}

static void free_item(blob *dead) {
    item *old = (item *)dead;
    pay(old->tab, dead->size);
    blob_release(old->frame);
    free(old);
}

blob *tab_charge(tab *self, blob *frame) {
    if (frame->size < WORTH_COUNTING) return blob_retain(frame);
    item *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (item){{1, frame->size, frame->data, free_item}, blob_retain(frame), self};
    atomic_fetch_add(&self->held, frame->size);
    return &added->bytes;
}

size_t tab_total(const tab *self) {
    return atomic_load(&self->held) - 1;
}
