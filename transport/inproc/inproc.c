/* Pipes and listeners within one process: a client's send calls the listener directly, and the
 * answers are queued in a mailbox. */
#include "transport/inproc/inproc.h"

#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "transport/inproc/mailbox.h"

typedef struct inproc {
    transport base;
    pthread_mutex_t *lock;
    list listeners;
} inproc;

typedef struct inproc_listener {
    listener base;
    list in_transport;
    list pipes;
} inproc_listener;

/* Both ends of one connection. The fields after `lock` are guarded by it. */
typedef struct inproc_pipe {
    transport_pipe base;
    mailbox inbox;
    pthread_mutex_t *lock;
    peer peer;
    list in_listener; /* until it is dismissed, or either end closes */
} inproc_pipe;

/* The client's side */

/* The listener's work passes through the last error of the client's thread. */
static void restore_error(const failure *before) {
    if (strcmp(before->text, ncs_last_error()) != 0) failure_restore(before);
}

/* A batch may fill little of the memory behind it, and a service's budget counts only the frame. So
 * the listener gets a copy of the exact size, as it would from a socket. A shared body stays where
 * it is. */
static ncs_status send_frame(transport_pipe *base, blob *frame) {
    inproc_pipe *self = (inproc_pipe *)base;
    blob *fitted = frame_is(frame, FRAME_BATCH) && !frame->shared
                       ? blob_copy(frame->data, frame->size)
                       : blob_retain(frame);
    if (!fitted) return fail_memory();
    failure before = failure_keep(NCS_OK);
    pthread_mutex_lock(self->lock);
    if (list_is_linked(&self->in_listener)) {
        const listener_events *events = &self->peer.listener->options.events;
        events->on_frame(events->user, &self->peer, fitted);
    }
    pthread_mutex_unlock(self->lock);
    restore_error(&before);
    blob_release(fitted);
    return NCS_OK;
}

static ncs_status receive(transport_pipe *base, blob **head, blob **tail) {
    return mailbox_take(&((inproc_pipe *)base)->inbox, head, tail);
}

static void close_pipe(transport_pipe *base) {
    inproc_pipe *self = (inproc_pipe *)base;
    failure before = failure_keep(NCS_OK);
    pthread_mutex_lock(self->lock);
    if (list_is_linked(&self->in_listener) && self->peer.owner) {
        const listener_events *events = &self->peer.listener->options.events;
        events->on_gone(events->user, self->peer.owner);
    }
    list_remove(&self->in_listener);
    pthread_mutex_unlock(self->lock);
    restore_error(&before);
    mailbox_close(&self->inbox);
    free(self);
}

static const pipe_ops inproc_pipe_ops = {.send = send_frame,
                                         .receive = receive,
                                         .close = close_pipe,
                                         .in_process = true,
                                         .sends_whole = true};

/* The listener's side */

static void send_to_peer(peer *to, blob *head, blob *tail) {
    mailbox_post(&OWNER_OF(to, inproc_pipe, peer)->inbox, head, tail);
}

static void dismiss(peer *to, blob *notice) {
    send_to_peer(to, notice, NULL);
    list_remove(&OWNER_OF(to, inproc_pipe, peer)->in_listener);
}

static void close_listener(listener *base) {
    inproc_listener *self = (inproc_listener *)base;
    for (inproc_pipe *each; (each = LIST_POP(&self->pipes, inproc_pipe, in_listener));)
        mailbox_end(&each->inbox);
    list_remove(&self->in_transport);
    free(self);
}

static const listener_ops inproc_listener_ops = {
    .transport = "in-process", .send = send_to_peer, .dismiss = dismiss, .close = close_listener};

/* Bringing the two together */

static ncs_status check_endpoint(const char *endpoint) {
    if (endpoint_is_local(endpoint)) return NCS_OK;
    return fail(NCS_UNSUPPORTED, "\"%s\" is not in this process", endpoint);
}

static inproc_listener *find_listener(const inproc *self, const char *service) {
    LIST_EACH (each, &self->listeners, inproc_listener, in_transport)
        if (strcmp(each->base.options.service, service) == 0) return each;
    return NULL;
}

static ncs_status open_pipe(transport *base, const destination *to, transport_pipe **opened) {
    const inproc *self = (inproc *)base;
    ncs_status status = check_endpoint(to->endpoint);
    if (status) return status;
    inproc_pipe *added = calloc(1, sizeof *added);
    status = added ? mailbox_open(&added->inbox) : fail_memory();
    if (status) {
        free(added);
        return status;
    }
    added->base =
        (transport_pipe){.ops = &inproc_pipe_ops, .input_fd = added->inbox.fd, .loss_fd = -1};
    added->lock = self->lock;
    pthread_mutex_lock(self->lock);
    inproc_listener *found = find_listener(self, to->service);
    if (found) {
        added->peer.listener = &found->base;
        list_append(&found->pipes, &added->in_listener);
    } else {
        mailbox_end(&added->inbox);
    }
    pthread_mutex_unlock(self->lock);
    *opened = &added->base;
    return NCS_OK;
}

static ncs_status open_listener(transport *base, const listen_options *options, listener **opened) {
    inproc *self = (inproc *)base;
    const char *endpoint = options->endpoints->items[0].text;
    ncs_status status = check_endpoint(endpoint);
    if (status) return status;
    if (find_listener(self, options->service))
        return fail(NCS_SYSTEM, "cannot listen on %s: it is in use", endpoint);
    inproc_listener *added = calloc(1, sizeof *added);
    if (!added) return fail_memory();
    added->base = (listener){&inproc_listener_ops, *options, *options->endpoints, {-1, -1, -1}};
    list_init(&added->pipes);
    list_append(&self->listeners, &added->in_transport);
    *opened = &added->base;
    return NCS_OK;
}

static void close_transport(transport *base) {
    free(base);
}

ncs_status inproc_open(pthread_mutex_t *lock, transport **opened) {
    inproc *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self = (inproc){.base = {open_pipe, open_listener, close_transport, NULL}, .lock = lock};
    list_init(&self->listeners);
    *opened = &self->base;
    return NCS_OK;
}
