/* A mailbox. */
#include "transport/inproc/mailbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct queued_mail {
    list in_queue;
    mail mail;
} queued_mail;

ncs_status mailbox_open(mailbox *self) {
    *self = (mailbox){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (self->fd < 0) return fail(NCS_SYSTEM, "cannot open a descriptor: %s", strerror(errno));
    pthread_mutex_init(&self->lock, NULL);
    list_init(&self->queue);
    return NCS_OK;
}

void mailbox_close(mailbox *self) {
    for (queued_mail *each; (each = LIST_POP(&self->queue, queued_mail, in_queue));) {
        blob_release(each->mail.head);
        blob_release(each->mail.tail);
        free(each);
    }
    pthread_mutex_destroy(&self->lock);
    close(self->fd);
}

void mailbox_post(mailbox *self, mail sent) {
    pthread_mutex_lock(&self->lock);
    queued_mail *added = sent.head && !self->broken ? malloc(sizeof *added) : NULL;
    if (added) {
        blob_retain(sent.head);
        if (sent.tail) blob_retain(sent.tail);
        *added = (queued_mail){.mail = sent};
        list_append(&self->queue, &added->in_queue);
    } else if (!sent.level) {
        self->broken = true;
    }
    bool must_signal = !self->signalled;
    self->signalled = true;
    /* Under the lock, or a take could clear the flag and find nothing yet to read. */
    if (must_signal) eventfd_write(self->fd, 1);
    pthread_mutex_unlock(&self->lock);
}

ncs_status mailbox_take(mailbox *self, mail *taken) {
    pthread_mutex_lock(&self->lock);
    queued_mail *oldest = LIST_POP(&self->queue, queued_mail, in_queue);
    bool lost = !oldest && self->broken;
    if (!oldest && self->signalled) {
        eventfd_read(self->fd, &(eventfd_t){0});
        self->signalled = false;
    }
    pthread_mutex_unlock(&self->lock);
    *taken = oldest ? oldest->mail : (mail){0};
    free(oldest);
    return lost ? fail_memory() : NCS_OK;
}
