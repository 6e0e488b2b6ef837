/* The transport of a client opened on "local:": a line to the hub for each conduit. */
#include <stdlib.h>

#include "base/name.h"
#include "clients/c/core/callbacks.h"
#include "clients/c/core/local_broker.h"
#include "clients/c/core/pipe.h"

typedef struct local_conduit {
    conduit base;
    ncs_client *client;
    hub_line line;
} local_conduit;

static local_conduit *local_of(conduit *base) {
    return OWNER_OF(base, local_conduit, base);
}

static ncs_status join(ncs_client *client, const ncs_client_options *options) {
    const char *folder = client->naming + strlen(LOCAL_ENDPOINT);
    hub *joined = NULL;
    ncs_status status = hub_join(*folder ? folder : NULL, options->local_memory, &joined);
    client->context = joined;
    return status;
}

static void leave(ncs_client *client) {
    if (client->context) hub_leave(client->context);
}

static void close_conduit(conduit *base) {
    local_conduit *self = local_of(base);
    hub_disconnect(&self->line);
    free(self);
}

static ncs_status open_conduit(ncs_client *client, const Ncs__Location *to, uint32_t hello_id,
                               conduit **opened) {
    local_conduit *self = calloc(1, sizeof *self);
    blob *hello = frame_from_hello(to->service, hello_id);
    ncs_status status =
        self && hello ? hub_connect(client->context, !*to->service, &self->line) : fail_memory();
    if (status) {
        free(self);
    } else {
        self->base = (conduit){self->line.inbox.fd, -1};
        self->client = client;
        hub_send(&self->line, hello);
        *opened = &self->base;
    }
    blob_release(hello);
    return status;
}

/* A supplier's frame may fill little of the memory behind it, and the engine's budget counts only
 * the frame. So the engine gets a copy that fits, which all the consumers then share. */
static ncs_status send_frame(conduit *base, blob *frame) {
    blob *fitted =
        frame_is(frame, FRAME_BATCH) ? blob_copy(frame->data, frame->size) : blob_retain(frame);
    if (!fitted) return fail_memory();
    hub_send(&local_of(base)->line, fitted);
    blob_release(fitted);
    return NCS_OK;
}

static ncs_status receive(conduit *base, blob **head, blob **tail) {
    local_conduit *self = local_of(base);
    for (;;) {
        mail next;
        ncs_status status = mailbox_take(&self->line.inbox, &next);
        if (!next.level) {
            *head = next.head;
            *tail = next.tail;
            return status;
        }
        client_log(self->client, next.level, "local service: %s", (const char *)next.head->data);
        blob_release(next.head);
    }
}

const transport local_transport = {
    .join = join,
    .leave = leave,
    .open = open_conduit,
    .close = close_conduit,
    .send = send_frame,
    .receive = receive,
    .in_process = true,
};
