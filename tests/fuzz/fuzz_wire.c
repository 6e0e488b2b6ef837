/* Sequences of frames from several peers, into the engine or the registry. script.proto has the
 * form of an input. Whatever they sent, the daemon must then serve a newcomer, and get back
 * all its memory and disk once the channels are destroyed. */
#include "base/clock.h"
#include "schemas/batch.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"

enum { MOST_PADDING = 64 * 1024, MOST_COPIES = 64, MOST_WAIT_MS = 100000, LAST_ID = 99 };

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

static void take_step(const Fuzz__Script *script, const Fuzz__Step *step) {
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

/* A listing shows all that the peers left behind. */
static void require_listing(const Fuzz__Script *script) {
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

static void destroy_channels(const Fuzz__Script *script) {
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Fuzz__Script *script = fuzz__script__unpack(NULL, size, data);
    if (!script) return 0;
    host_start(script);
    for (size_t i = 0; i < script->n_steps; i++) take_step(script, script->steps[i]);
    require_listing(script);
    host_wait(MOST_WAIT_MS * MILLISECOND);
    host_fail_jobs(0);
    destroy_channels(script);
    host_wait(MOST_WAIT_MS * MILLISECOND);
    require(host_is_empty());
    host_stop();
    fuzz__script__free_unpacked(script, NULL);
    return 0;
}
