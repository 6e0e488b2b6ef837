/* A mailbox: a queue of messages from one thread to another, with a descriptor to sleep on. It has
 * a lock of its own, under which no other is taken. Credit bounds what it holds. */
#ifndef CLIENT_MAILBOX_H
#define CLIENT_MAILBOX_H

#include <pthread.h>

#include "base/blob.h"
#include "base/list.h"
#include "base/status.h"

typedef struct mail {
    blob *head, *tail;
    ncs_log_level level; /* if set, `head` is a log line with its NUL, and not a frame */
} mail;

typedef struct mailbox {
    pthread_mutex_t lock;
    list queue;
    int fd; /* readable from a post until a take finds nothing */
    bool signalled;
    bool broken; /* a frame was lost, so no later one may arrive */
} mailbox;

ncs_status mailbox_open(mailbox *self);
void mailbox_close(mailbox *self);

/* Takes references of its own. A NULL head stands for a failed allocation. */
void mailbox_post(mailbox *self, mail sent);

/* The oldest message, for the caller to release, or all zeros if there is none. NCS_NO_MEMORY in
 * the place of a frame that was lost. */
ncs_status mailbox_take(mailbox *self, mail *taken);

#endif
