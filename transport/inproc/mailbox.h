/* A queue of messages from one thread to another, with a descriptor to sleep on. It has a lock of
 * its own, under which no other is taken. Credit bounds what it holds. */
#ifndef TRANSPORT_INPROC_MAILBOX_H
#define TRANSPORT_INPROC_MAILBOX_H

#include <pthread.h>

#include "base/blob.h"
#include "base/list.h"
#include "base/status.h"

typedef struct mailbox {
    pthread_mutex_t lock;
    list queue;
    int fd; /* readable from a post until a take finds nothing */
    bool signalled;
    ncs_status end; /* once this is set, no later message is queued */
} mailbox;

ncs_status mailbox_open(mailbox *self);
void mailbox_close(mailbox *self);

/* Takes its own references to the frames. If the message cannot be kept, or `head` is NULL for a
 * failed allocation, the mailbox ends with NCS_NO_MEMORY. */
void mailbox_post(mailbox *self, blob *head, blob *tail);

/* Ends it with NCS_UNREACHABLE, as the sender is gone. */
void mailbox_end(mailbox *self);

/* Gives the oldest message, for the caller to release, or NULLs if there is none. A mailbox that
 * has ended fails after its last message. */
ncs_status mailbox_take(mailbox *self, blob **head, blob **tail);

#endif
