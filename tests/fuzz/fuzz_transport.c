/* What lies between a socket and the frames: the same-host stream, its handshake, and messages in
 * pieces. script.proto has the form of an input. What nobody changed on its way must arrive whole,
 * and anything else either arrives within the limits or is refused. */
#include <fcntl.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "schemas/batch.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/patch.h"
#include "transport/pieces/multiplexer.h"
#include "transport/same_host/proof.h"
#include "transport/same_host/stream.h"
#include "transport/zmq/curve.h"

enum { LARGEST = 1024 * 1024, MOST_PADDING = 40 * 1024, MOST_DESCRIPTORS = 3 };

/* The stream */

static uint64_t open_descriptors(void) {
    uint64_t open = 0;
    for (int fd = 0; fd < 64; fd++) open |= (uint64_t)(fcntl(fd, F_GETFD) >= 0) << fd;
    return open;
}

static int make_descriptor(const Fuzz__Descriptor *given) {
    int ends[2];
    if (given->pipe) {
        require(!pipe(ends) && !close(ends[1]));
        return ends[0];
    }
    int memory = memfd_create("fuzz", MFD_ALLOW_SEALING);
    require(memory >= 0 && !ftruncate(memory, given->size % (2 * BYTE_RING_SIZE)));
    require(!fcntl(memory, F_ADD_SEALS, given->seals % (2 * F_SEAL_FUTURE_WRITE)));
    return memory;
}

static void send_bytes(int socket, const uint8_t *bytes, size_t size, const int *fds,
                       size_t count) {
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_SPACE(MOST_DESCRIPTORS * sizeof(int))];
    } control = {.room = {0}};
    control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
                                      .cmsg_level = SOL_SOCKET,
                                      .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0};
    require(sendmsg(socket, &message, MSG_DONTWAIT) == (ssize_t)size);
}

static blob *encode(const Fuzz__Write *given) {
    size_t padding = given->padding % MOST_PADDING;
    stream_prefix prefix = {(uint32_t)(given->head.len + padding),
                            given->tail.len ? (uint32_t)given->tail.len + 1 : 0, given->sharing,
                            given->shared_size};
    blob *bytes = blob_new(sizeof prefix + prefix.head_size + given->tail.len);
    require(bytes);
    uint8_t *at = mempcpy(bytes->data, &prefix, sizeof prefix);
    if (given->head.len) at = mempcpy(at, given->head.data, given->head.len);
    memset(at, 0, padding);
    if (given->tail.len) memcpy(at + padding, given->tail.data, given->tail.len);
    return bytes;
}

/* Appends the messages that have arrived. False if the stream has failed. */
static bool read_stream(stream *reader, buffer *arrived) {
    for (int idle = 0; idle < 2;) {
        message_parts next;
        if (refused(stream_receive(reader, &next.head, &next.tail))) return false;
        idle = next.head ? 0 : idle + 1;
        if (!next.head) continue;
        require(message_size(next) <= LARGEST);
        buffer_append(arrived, next.head->data, next.head->size);
        if (next.tail) buffer_append(arrived, next.tail->data, next.tail->size);
        message_release(next);
    }
    return true;
}

/* The bytes that came through the socket are followed by the shared ones, which are zeros. */
static void require_arrived(const Fuzz__Write *given, const blob *sent, const buffer *arrived) {
    size_t size = sent->size - sizeof(stream_prefix);
    if (given->sharing == SHARES_FRAME) size = given->tail.len ? size - given->tail.len : 0;
    bool shares = given->sharing == SHARES_FRAME || given->sharing == SHARES_BODY;
    if (given->sharing == OFFERS_RING) size = 0;
    require(arrived->size == size + (shares ? given->shared_size : 0));
    require(!size || memcmp(arrived->data, sent->data + sizeof(stream_prefix), size) == 0);
}

/* `in_step` says that no patch has moved the borders between messages. */
static bool pass_write(int socket, stream *reader, const Fuzz__Write *given, bool in_step) {
    int fds[MOST_DESCRIPTORS] = {0};
    size_t count = MIN(given->n_descriptors, MOST_DESCRIPTORS);
    for (size_t i = 0; i < count; i++) fds[i] = make_descriptor(given->descriptors[i]);
    blob *whole = encode(given), *sent = patch_apply(given->patch, whole);
    size_t first = given->pause_at ? MIN(given->pause_at, sent->size) : sent->size;
    buffer arrived = {0};
    send_bytes(socket, sent->data, first, fds, count);
    bool is_open = read_stream(reader, &arrived);
    if (is_open) send_bytes(socket, sent->data + first, sent->size - first, fds, 0);
    is_open = is_open && read_stream(reader, &arrived);
    if (is_open && in_step) require_arrived(given, sent, &arrived);
    require(is_open || !in_step || count || given->sharing || given->shared_size);
    for (size_t i = 0; i < count; i++) {
        /* Had the reader mapped memory that can shrink, its next read would end the process. */
        const Fuzz__Descriptor *each = given->descriptors[i];
        require(each->pipe || each->seals & F_SEAL_SHRINK || !ftruncate(fds[i], 0));
        close(fds[i]);
    }
    buffer_free(&arrived);
    blob_release(whole);
    blob_release(sent);
    return is_open;
}

static void check_stream(const Fuzz__Stream *given) {
    uint64_t before = open_descriptors();
    int ends[2];
    require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    stream reader;
    shared_pool mappings;
    stream_init(&reader, ends[0], -1, LARGEST);
    shared_pool_init(&mappings);
    if (given->pooled) reader.mappings = &mappings;
    bool in_step = true;
    for (size_t i = 0; i < given->n_writes; i++) {
        in_step &= !given->writes[i]->patch;
        if (!pass_write(ends[1], &reader, given->writes[i], in_step)) break;
    }
    stream_close(&reader);
    shared_pool_clear(&mappings);
    close(ends[1]);
    require(open_descriptors() == before);
}

/* The handshake */

static key_pair make_key(uint8_t seed) {
    uint8_t secret[KEY_BYTES] = {[1] = seed}, public[KEY_BYTES];
    require(sodium_init() >= 0 && !crypto_scalarmult_base(public, secret));
    return (key_pair){curve_encode(public), curve_encode(secret)};
}

/* Takes over the message, which may be NULL, and gives what arrives. */
static blob *carry(blob *message, const Fuzz__Patch *patch, bool *is_changed) {
    blob *arrived = message ? patch_apply(patch, message) : NULL;
    *is_changed |= !same_bytes(message, arrived);
    blob_release(message);
    return arrived;
}

static void check_handshake(const Fuzz__Handshake *given) {
    const key_pair client_key = make_key(1), service_key = make_key(2);
    handshake service;
    require(handshake_prepare(&service, &(identity){{1}}, service_key.public.text));
    handshake client = service;
    bool is_changed = false;
    blob *challenge = carry(handshake_challenge(&service), given->challenge, &is_changed);
    require(challenge);
    blob *proof = carry(handshake_prove_client(&client, &client_key, challenge),
                        given->client_proof, &is_changed);
    blob *answer = proof ? handshake_prove_service(&service, &service_key, proof) : NULL;
    require(!answer == is_changed);
    require(!answer || strcmp(handshake_client_key(&service).text, client_key.public.text) == 0);
    answer = carry(answer, given->service_proof, &is_changed);
    require(!answer || handshake_check_service(&client, answer) == !is_changed);
    blob_release(challenge);
    blob_release(proof);
    blob_release(answer);
}

/* Pieces */

enum { HANDLES = 80, MOST_PART = 96 * 1024, LEAST_HEAD = 16 };

typedef struct end {
    multiplexer *pieces;
    buffer frames; /* message_parts that it has handed to the transport */
    size_t passed; /* how many of those have arrived */
    /* By handle, its messages that are still to arrive. */
    buffer owed[HANDLES];
    size_t arrived[HANDLES];
} end;

static message_parts *item(const buffer *all, size_t index) {
    return index < all->size / sizeof(message_parts) ? (message_parts *)(void *)all->data + index
                                                     : NULL;
}

static void release_all(buffer *all) {
    for (size_t i = 0; item(all, i); i++) message_release(*item(all, i));
    buffer_free(all);
}

static ncs_status on_output(void *user, blob *head, blob *tail) {
    message_parts kept = {blob_retain(head), tail ? blob_retain(tail) : NULL};
    buffer_append(&((end *)user)->frames, &kept, sizeof kept);
    return NCS_OK;
}

/* No two of its pieces are alike. */
static blob *make_part(size_t size) {
    blob *part = blob_new(size);
    require(part);
    memset(part->data, 0, size);
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += KIB)
        put32(part->data + at, (uint32_t)(at + size));
    return part;
}

static void send_message(end *from, const Fuzz__Move *move) {
    uint32_t handle = move->handle % HANDLES;
    size_t tail_size = move->daemon ? move->tail_size % MOST_PART : 0;
    message_parts message = {make_part(LEAST_HEAD + move->head_size % MOST_PART),
                             tail_size ? make_part(tail_size) : NULL};
    put32(message.head->data, move->daemon ? FRAME_DELIVERY : FRAME_BATCH);
    put32(message.head->data + 4, handle);
    put64(message.head->data + 8, from->owed[handle].size);
    buffer_append(&from->owed[handle], &message, sizeof message);
    require(!multiplexer_send(from->pieces, message));
}

static void require_next(end *from, message_parts whole) {
    if (frame_is(whole.head, FRAME_RESPONSE)) return;
    uint32_t handle = frame_handle(whole.head);
    require(handle < HANDLES);
    const message_parts *sent = item(&from->owed[handle], from->arrived[handle]++);
    require(sent && same_bytes(sent->head, whole.head) && same_bytes(sent->tail, whole.tail));
}

/* False if the receiver ends the connection. */
static bool pass_frames(end *from, end *to, size_t most, const Fuzz__Patch *patch, bool is_honest) {
    for (size_t i = 0; i < most && item(&from->frames, from->passed); i++) {
        message_parts frame = *item(&from->frames, from->passed++), whole;
        frame.head = patch_apply(i ? NULL : patch, frame.head);
        ncs_status status = multiplexer_receive(to->pieces, frame, &whole);
        bool was_piece = frame_is(frame.head, FRAME_PIECE);
        blob_release(frame.head);
        require(!refused(status) || (status == NCS_PROTOCOL && !is_honest && !whole.head));
        if (status) return false;
        if (!whole.head) continue;
        require(!was_piece || message_size(whole) <= LARGEST);
        if (is_honest) require_next(from, whole);
        message_release(whole);
    }
    return true;
}

static void send_first_answer(end *daemon, bool is_refusal) {
    Ncs__Welcome welcome = NCS__WELCOME__INIT;
    Ncs__Response response = response_with(1, 0, is_refusal ? fail(NCS_DENIED, "no") : NCS_OK);
    if (!is_refusal) SET_RESPONSE(response, welcome, WELCOME, &welcome);
    message_parts first = {frame_from_response(&response), NULL};
    require(first.head && !multiplexer_send(daemon->pieces, first));
    message_release(first);
}

static void close_end(end *self, bool is_honest) {
    require(!is_honest || !multiplexer_waiting(self->pieces));
    multiplexer_free(&self->pieces);
    release_all(&self->frames);
    for (size_t i = 0; i < HANDLES; i++) {
        require(!is_honest || !item(&self->owed[i], self->arrived[i]));
        release_all(&self->owed[i]);
    }
}

static void check_pieces(const Fuzz__Pieces *given) {
    end client = {0}, daemon = {0};
    client.pieces = multiplexer_for_client(on_output, &client);
    daemon.pieces = multiplexer_for_daemon(on_output, &daemon, given->limit);
    require(client.pieces && daemon.pieces);
    multiplexer_set_largest(client.pieces, LARGEST);
    multiplexer_set_largest(daemon.pieces, LARGEST);
    send_first_answer(&daemon, given->refused);
    bool is_open = true, is_honest = true;
    for (size_t i = 0; is_open && i < given->n_moves; i++) {
        const Fuzz__Move *move = given->moves[i];
        end *from = move->daemon ? &daemon : &client, *to = move->daemon ? &client : &daemon;
        if (move->head_size || move->tail_size) send_message(from, move);
        is_honest &= !move->patch;
        is_open = pass_frames(from, to, move->arrivals, move->patch, is_honest);
    }
    while (is_open && (item(&client.frames, client.passed) || item(&daemon.frames, daemon.passed)))
        is_open = pass_frames(&daemon, &client, SIZE_MAX, NULL, is_honest) &&
                  pass_frames(&client, &daemon, SIZE_MAX, NULL, is_honest);
    close_end(&client, is_honest);
    close_end(&daemon, is_honest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Fuzz__Traffic *traffic = fuzz__traffic__unpack(NULL, size, data);
    if (!traffic) return 0;
    if (traffic->input_case == FUZZ__TRAFFIC__INPUT_STREAM) check_stream(traffic->stream);
    if (traffic->input_case == FUZZ__TRAFFIC__INPUT_HANDSHAKE) check_handshake(traffic->handshake);
    if (traffic->input_case == FUZZ__TRAFFIC__INPUT_PIECES) check_pieces(traffic->pieces);
    fuzz__traffic__free_unpacked(traffic, NULL);
    return 0;
}
