/* Turning the steps of a script into frames and events for the host. */
#include "tests/fuzz/script.h"

#include "base/clock.h"
#include "schemas/batch.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_PADDING = 64 * 1024, MOST_COPIES = 64, LAST_ID = 99 };

#define LARGEST_BATCH (256 * KIB)

static void put_event(buffer *out, const Fuzz__Event *given, uint32_t index) {
    size_t padding = given->padding % MOST_PADDING;
    event_record event = {.offer = given->offer,
                          .index = index,
                          .count = index + 1ULL,
                          .body_size = given->body.len + padding};
    if (given->envelope) event.envelope_size = ncs__envelope__get_packed_size(given->envelope);
    uint8_t *at = buffer_extend(out, batch_record_size(event.envelope_size, event.body_size));
    require(at);
    at = batch_write_record(at, &event);
    if (given->envelope) at += ncs__envelope__pack(given->envelope, at);
    if (given->body.len) at = mempcpy(at, given->body.data, given->body.len);
    memset(at, 0, padding);
}

static blob *frame_of_batch(peer *from, const Fuzz__Batch *given) {
    batch_header header = {.handle = given->handle,
                           .base = given->first ? given->first : from->sequence + 1,
                           .settled = given->settled,
                           .delayed_ack = given->delayed_ack};
    buffer bytes = {0};
    require(buffer_extend(&bytes, BATCH_HEADER_SIZE));
    uint32_t index = 0;
    for (size_t i = 0; i < given->n_events; i++) {
        const Fuzz__Event *event = given->events[i];
        index += event->gap;
        for (size_t copy = 0; copy <= event->copies % MOST_COPIES && bytes.size < LARGEST_BATCH;
             copy++, header.count++)
            put_event(&bytes, event, index++);
    }
    from->sequence = header.base + index - 1;
    batch_write_header(bytes.data, &header);
    blob *frame = blob_copy(bytes.data, bytes.size);
    buffer_free(&bytes);
    return frame;
}

static peer *greeted(peer *from, const Fuzz__Script *script) {
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.service = WIRE_TEXT(script->naming ? "" : "default");
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, hello, HELLO, &hello);
    if (!from->link) host_receive(from, frame_from_request(&request));
    return from;
}

void script_take_step(const Fuzz__Script *script, const Fuzz__Step *step) {
    peer *from = host_peer(step->peer);
    switch (step->action_case) {
    case FUZZ__STEP__ACTION_REQUEST:
        if (step->request->body_case != NCS__REQUEST__BODY_HELLO) greeted(from, script);
        host_receive(from, frame_from_request(step->request));
        break;
    case FUZZ__STEP__ACTION_BATCH:
        host_receive(greeted(from, script), frame_of_batch(from, step->batch));
        break;
    case FUZZ__STEP__ACTION_FRAME:
        host_receive(from, blob_copy(step->frame.data, step->frame.len));
        break;
    case FUZZ__STEP__ACTION_DISCONNECT:
        host_disconnect(from);
        break;
    case FUZZ__STEP__ACTION_WAIT_MS:
        host_wait(step->wait_ms % MOST_WAIT_MS * MILLISECOND);
        break;
    case FUZZ__STEP__ACTION_RELOAD:
        host_reload();
        break;
    case FUZZ__STEP__ACTION_CRASH:
        host_crash(step->crash);
        break;
    case FUZZ__STEP__ACTION_FAILING_JOBS:
        host_fail_jobs(step->failing_jobs);
        break;
    default:
        break;
    }
    if (!step->hurried) host_settle();
}

void script_require_listing(const Fuzz__Script *script) {
    peer *newcomer = host_peer(0);
    host_disconnect(newcomer);
    host_disconnect(host_peer(HOST_PEERS - 1));
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__OVERVIEW;
    if (!script->naming) SET_REQUEST(request, admin, ADMIN, &admin);
    request.id = LAST_ID;
    newcomer->answered = 0;
    host_receive(greeted(newcomer, script), frame_from_request(&request));
    require(newcomer->link && newcomer->answered == LAST_ID && !newcomer->status);
}

void script_destroy_channels(const Fuzz__Script *script) {
    buffer listed = {0};
    host_list_channels(&listed);
    const Ncs__Binding *bindings = (const Ncs__Binding *)(void *)listed.data;
    for (size_t i = 0; i < listed.size / sizeof *bindings; i++) {
        Ncs__Admin admin = NCS__ADMIN__INIT;
        admin.action = NCS__ADMIN__ACTION__DESTROY;
        admin.channel = bindings[i].channel;
        Ncs__Request request = NCS__REQUEST__INIT;
        SET_REQUEST(request, admin, ADMIN, &admin);
        host_receive(greeted(host_peer(0), script), frame_from_request(&request));
    }
    buffer_free(&listed);
}
