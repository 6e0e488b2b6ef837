/* A locked queue of messages between threads, which wakes its reader through an eventfd. */
#include "transport/inproc/mailbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct message {
    list in_queue;
    blob *head, *tail;
} message;

ncs_status mailbox_open(mailbox *self) {
    *self = (mailbox){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (self->fd < 0) return fail(NCS_SYSTEM, "cannot open a descriptor: %s", strerror(errno));
    pthread_mutex_init(&self->lock, NULL);
    list_init(&self->queue);
    return NCS_OK;
}

void mailbox_close(mailbox *self) {
    for (message *each; (each = LIST_POP(&self->queue, message, in_queue));) {
        blob_release(each->head);
        blob_release(each->tail);
        free(each);
    }
    pthread_mutex_destroy(&self->lock);
    close(self->fd);
}

/* Under the lock, or a take could clear the flag and find nothing yet to read. */
static void signal_reader(mailbox *self) {
    if (!self->signalled) eventfd_write(self->fd, 1);
    self->signalled = true;
}

void mailbox_post(mailbox *self, blob *head, blob *tail) {
    pthread_mutex_lock(&self->lock);
    message *added = head && !self->end ? malloc(sizeof *added) : NULL;
    if (added) {
        *added = (message){.head = blob_retain(head), .tail = tail ? blob_retain(tail) : NULL};
        list_append(&self->queue, &added->in_queue);
    } else if (!self->end) {
        self->end = NCS_NO_MEMORY;
    }
    signal_reader(self);
    pthread_mutex_unlock(&self->lock);
}

void mailbox_end(mailbox *self) {
    pthread_mutex_lock(&self->lock);
    if (!self->end) self->end = NCS_UNREACHABLE;
    signal_reader(self);
    pthread_mutex_unlock(&self->lock);
}

ncs_status mailbox_take(mailbox *self, blob **head, blob **tail) {
    pthread_mutex_lock(&self->lock);
    message *oldest = LIST_POP(&self->queue, message, in_queue);
    ncs_status end = oldest ? NCS_OK : self->end;
    if (!oldest && self->signalled) {
        eventfd_read(self->fd, &(eventfd_t){0});
        self->signalled = false;
    }
    pthread_mutex_unlock(&self->lock);
    *head = oldest ? oldest->head : NULL;
    *tail = oldest ? oldest->tail : NULL;
    free(oldest);
    if (end == NCS_NO_MEMORY) return fail_memory();
    return end ? fail(end, "the connection was closed") : NCS_OK;
}
