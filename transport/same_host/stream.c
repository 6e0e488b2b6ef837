/* Writing messages to a stream socket, and cutting what it brings into messages again. */
#include "transport/same_host/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "schemas/batch.h"

enum {
    PARTS = 3, /* the prefix, the head and the tail */
    MESSAGES_PER_WRITE = 64,
    NO_ROOM = -2, /* in place of a descriptor that the kernel could not give this process */
    /* Small messages are read this much at a time, and copied. The rest of a larger one is read
     * straight into its own memory. */
    READ_AHEAD = 16 * 1024,
    /* A message of many megabytes must not keep the reader from its other work. */
    READS_PER_CALL = 16,
    /* The kernel lowers this to net.core.wmem_max. */
    SOCKET_BUFFER = 1024 * 1024,
};

typedef struct stream_message {
    list in_stream;
    stream_prefix prefix;
    blob *head, *tail;
    int offer; /* the descriptor of OFFERS_RING that is to be sent, or -1 */
} stream_message;

/* Messages */

static blob **last_part(stream_message *one) {
    return one->tail ? &one->tail : &one->head;
}

/* What travels through the socket. */
static size_t size_of(const stream_message *one) {
    const stream_prefix *sizes = &one->prefix;
    return sizeof *sizes + sizes->head_size + (one->tail ? sizes->tail_size_plus_one - 1 : 0);
}

static void set_prefix(stream_message *one, stream_sharing sharing, size_t shared_size) {
    one->prefix = (stream_prefix){
        .head_size = (uint32_t)(one->head->size - (one->tail ? 0 : shared_size)),
        .tail_size_plus_one = one->tail ? (uint32_t)(one->tail->size - shared_size + 1) : 0,
        .sharing = sharing,
        .shared_size = (uint32_t)shared_size};
}

static void free_message(stream_message *old) {
    if (!old) return;
    list_remove(&old->in_stream);
    close_if_open(old->offer);
    blob_release(old->head);
    blob_release(old->tail);
    free(old);
}

/* Describes its bytes from `offset` on, and returns how many of `out` that took. */
static size_t describe_rest(stream_message *one, size_t offset, struct iovec out[PARTS]) {
    const struct iovec parts[PARTS] = {
        {&one->prefix, sizeof one->prefix},
        {one->head->data, one->prefix.head_size},
        one->tail ? (struct iovec){one->tail->data, one->prefix.tail_size_plus_one - 1}
                  : (struct iovec){NULL, 0}};
    size_t count = 0;
    for (size_t i = 0; i < PARTS; i++) {
        if (offset < parts[i].iov_len)
            out[count++] =
                (struct iovec){(uint8_t *)parts[i].iov_base + offset, parts[i].iov_len - offset};
        offset -= MIN(offset, parts[i].iov_len);
    }
    return count;
}

/* Opening and closing */

void stream_init(stream *self, int fd, int epoll_fd, size_t largest) {
    *self = (stream){.fd = fd, .epoll_fd = epoll_fd, .largest = largest};
    list_init(&self->unsent);
    list_init(&self->arrived);
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
}

void stream_close(stream *self) {
    LIST_EACH (each, &self->unsent, stream_message, in_stream) free_message(each);
    LIST_EACH (each, &self->arrived, stream_message, in_stream) free_message(each);
    free_message(self->arriving);
    for (size_t i = 0; i < self->descriptor_count; i++) close_if_open(self->descriptors[i]);
    ring_writer_close(&self->outgoing);
    byte_ring_close(&self->incoming);
    /* Closing does not do this while a child process still has a copy of the descriptor. */
    if (self->watched) epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, self->fd, NULL);
    close(self->fd);
}

ncs_status stream_watch(stream *self) {
    struct epoll_event wanted = {.events = EPOLLIN | (self->unsent_bytes ? EPOLLOUT : 0),
                                 .data.ptr = self};
    if (wanted.events == self->watched) return NCS_OK;
    if (epoll_ctl(self->epoll_fd, self->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, self->fd, &wanted))
        return fail(NCS_SYSTEM, "cannot watch a socket: %s", strerror(errno));
    self->watched = wanted.events;
    return NCS_OK;
}

/* Sending */

static void remove_unsent(stream *self, stream_message *old) {
    self->unsent_bytes -= sizeof *old + size_of(old);
    free_message(old);
}

/* A message may be half written, so nothing can follow. Both ends then read the end. */
static void stop_sending(stream *self) {
    shutdown(self->fd, SHUT_RDWR);
    self->sent_of_first = 0;
    stream_drop_unsent(self);
}

typedef union descriptor_pair {
    struct cmsghdr header;
    uint8_t room[CMSG_SPACE(2 * sizeof(int))];
} descriptor_pair;

static bool has_descriptors(const stream_message *one) {
    return one->prefix.sharing == SHARES_BODY || one->prefix.sharing == OFFERS_RING;
}

static void attach_descriptors(struct msghdr *message, descriptor_pair *pair, stream_message *one) {
    const shared_part *body = (*last_part(one))->shared;
    const int fds[] = {body ? body->memory : one->offer, body ? body->token : -1};
    size_t size = body ? sizeof fds : sizeof *fds;
    pair->header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&pair->header), fds, size);
    message->msg_control = pair;
    message->msg_controllen = CMSG_SPACE(size);
}

/* A user may have only so many descriptors on their way. The bytes then go through the socket. */
static void do_without_descriptors(stream *self) {
    stream_message *first = LIST_FRONT(&self->unsent, stream_message, in_stream);
    if (first->prefix.sharing == OFFERS_RING) {
        remove_unsent(self, first);
        return;
    }
    self->unsent_bytes += first->prefix.shared_size;
    set_prefix(first, SHARES_NOTHING, 0);
}

/* False if the rest must wait until epoll says that there is room. Descriptors go with the first
 * byte of a write. */
static bool write_some(stream *self) {
    struct iovec parts[PARTS * MESSAGES_PER_WRITE];
    struct msghdr gathered = {.msg_iov = parts};
    descriptor_pair pair = {.room = {0}};
    size_t offset = self->sent_of_first, offered = 0;
    LIST_EACH (each, &self->unsent, stream_message, in_stream) {
        if (gathered.msg_iovlen + PARTS > COUNT_OF(parts) || (offered && has_descriptors(each)))
            break;
        if (has_descriptors(each) && !offset) attach_descriptors(&gathered, &pair, each);
        gathered.msg_iovlen += describe_rest(each, offset, parts + gathered.msg_iovlen);
        offered += size_of(each) - offset;
        offset = 0;
    }
    ssize_t written = sendmsg(self->fd, &gathered, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (written < 0) {
        if (errno == ETOOMANYREFS)
            do_without_descriptors(self);
        else if (errno != EAGAIN)
            stop_sending(self);
        return false;
    }
    self->sent_of_first += (size_t)written;
    LIST_EACH (each, &self->unsent, stream_message, in_stream) {
        if (self->sent_of_first < size_of(each)) break;
        self->sent_of_first -= size_of(each);
        remove_unsent(self, each);
    }
    return (size_t)written == offered;
}

void stream_flush(stream *self) {
    while (self->unsent_bytes && write_some(self)) {
    }
    if (stream_watch(self)) stop_sending(self);
}

static stream_message *message_new(blob *head, blob *tail) {
    stream_message *made = head ? malloc(sizeof *made) : NULL;
    if (made)
        *made = (stream_message){
            .head = blob_retain(head), .tail = tail ? blob_retain(tail) : NULL, .offer = -1};
    return made;
}

static void add_unsent(stream *self, stream_message *added, stream_sharing sharing, size_t size) {
    set_prefix(added, sharing, size);
    list_append(&self->unsent, &added->in_stream);
    self->unsent_bytes += sizeof *added + size_of(added);
}

static void offer_ring(stream *self, int memory) {
    blob *empty = blob_new(0);
    stream_message *added = message_new(empty, NULL);
    blob_release(empty);
    if (!added) {
        close(memory);
        return;
    }
    added->offer = memory;
    add_unsent(self, added, OFFERS_RING, 0);
}

ncs_status stream_queue(stream *self, blob *head, blob *tail) {
    stream_message *added = message_new(head, tail);
    if (!added) return fail_memory();
    const blob *last = *last_part(added);
    int offer = -1;
    if (last->shared && last->shared->memory >= 0)
        add_unsent(self, added, SHARES_BODY, last->shared->size);
    else if (ring_writer_put(&self->outgoing, last, &offer))
        add_unsent(self, added, SHARES_FRAME, last->size);
    else
        add_unsent(self, added, SHARES_NOTHING, 0);
    if (offer >= 0) offer_ring(self, offer);
    return NCS_OK;
}

ncs_status stream_send(stream *self, blob *head, blob *tail) {
    bool was_full = self->unsent_bytes;
    ncs_status status = stream_queue(self, head, tail);
    if (!status && !was_full) stream_flush(self);
    return status;
}

void stream_drop_unsent(stream *self) {
    bool is_begun = self->sent_of_first;
    LIST_EACH (each, &self->unsent, stream_message, in_stream) {
        if (!is_begun) remove_unsent(self, each);
        is_begun = false;
    }
}

/* Receiving */

static ncs_status begin_message(stream *self) {
    stream_prefix sizes = self->prefix;
    if ((uint64_t)sizes.head_size + sizes.tail_size_plus_one + sizes.shared_size > self->largest)
        return fail(NCS_PROTOCOL, "it sent a message that is too large");
    stream_message *added = self->arriving = calloc(1, sizeof *added);
    if (!added) return fail_memory();
    added->prefix = sizes;
    added->offer = -1;
    added->head = blob_new(sizes.head_size);
    if (sizes.tail_size_plus_one) added->tail = blob_new(sizes.tail_size_plus_one - 1);
    return added->head && (added->tail || !sizes.tail_size_plus_one) ? NCS_OK : fail_memory();
}

/* Says where the next bytes belong, up to the end of the prefix or of the message. */
static size_t describe_room(stream *self, struct iovec out[PARTS]) {
    if (self->arriving) return describe_rest(self->arriving, self->received, out);
    out[0] = (struct iovec){(uint8_t *)&self->prefix + self->received,
                            sizeof self->prefix - self->received};
    return 1;
}

/* The caller takes them over. */
static shared_part next_descriptors(stream *self) {
    int *fds = self->descriptors;
    if (!self->descriptor_count) return (shared_part){0, -1, -1};
    shared_part first = {self->prefix.shared_size, fds[0], fds[1]};
    self->descriptor_count -= 2;
    memmove(fds, fds + 2, self->descriptor_count * sizeof *fds);
    return first;
}

static ncs_status open_body(stream *self, const blob *start, blob **whole) {
    shared_part rest = next_descriptors(self);
    if (rest.token < 0) {
        close_if_open(rest.memory);
        return rest.token == NO_ROOM
                   ? fail(NCS_UNREACHABLE, "this process has no descriptors left for a large event")
                   : fail(NCS_PROTOCOL, "it sent no memory with a shared frame");
    }
    ncs_status status = shared_frame_open(self->mappings, start, rest, whole);
    if (status || batch_is_one_event(*whole, rest.size)) return status;
    return fail(NCS_PROTOCOL, "it shared something other than an event's body");
}

static ncs_status finish_message(stream *self, stream_message *one) {
    blob **last = last_part(one), *whole = NULL;
    ncs_status status = NCS_OK;
    if (one->prefix.sharing == OFFERS_RING) {
        shared_part offered = next_descriptors(self);
        byte_ring_accept(&self->incoming, offered.memory);
        close_if_open(offered.memory);
        close_if_open(offered.token);
    } else if (one->prefix.sharing == SHARES_FRAME) {
        status = byte_ring_take(&self->incoming, one->prefix.shared_size, &whole);
    } else if (one->prefix.sharing == SHARES_BODY) {
        status = open_body(self, *last, &whole);
    }
    if (whole) {
        blob_release(*last);
        *last = whole;
    }
    if (status || one->prefix.sharing == OFFERS_RING)
        free_message(one);
    else
        list_append(&self->arrived, &one->in_stream);
    return status;
}

/* That many bytes have been put where describe_room said. */
static ncs_status advance(stream *self, size_t size) {
    self->received += size;
    if (self->received < sizeof self->prefix) return NCS_OK;
    ncs_status status = self->arriving ? NCS_OK : begin_message(self);
    if (status || self->received < size_of(self->arriving)) return status;
    status = finish_message(self, self->arriving);
    self->arriving = NULL;
    self->received = 0;
    return status;
}

static ncs_status copy_in(stream *self, const uint8_t *bytes, size_t size) {
    ncs_status status = NCS_OK;
    for (size_t at = 0; !status && at < size;) {
        struct iovec room[PARTS] = {{0}};
        describe_room(self, room);
        size_t taken = MIN(size - at, room->iov_len);
        if (taken) memcpy(room->iov_base, bytes + at, taken);
        at += taken;
        status = advance(self, taken);
    }
    return status;
}

static ncs_status take_descriptors(stream *self, const struct msghdr *message) {
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    bool lacks_room = message->msg_flags & MSG_CTRUNC;
    if (!count && !lacks_room) return NCS_OK;
    int missing = lacks_room ? NO_ROOM : -1, fds[] = {missing, missing};
    if (count) memcpy(fds, CMSG_DATA(header), count * sizeof *fds);
    if (self->descriptor_count == COUNT_OF(self->descriptors)) {
        close_if_open(fds[0]);
        close_if_open(fds[1]);
        return fail(NCS_PROTOCOL, "it sent descriptors that belong to no frame");
    }
    memcpy(self->descriptors + self->descriptor_count, fds, sizeof fds);
    self->descriptor_count += 2;
    return NCS_OK;
}

static ncs_status read_some(stream *self) {
    uint8_t ahead[READ_AHEAD];
    struct iovec parts[PARTS + 1];
    descriptor_pair pair;
    struct msghdr scattered = {.msg_iov = parts,
                               .msg_iovlen = describe_room(self, parts),
                               .msg_control = &pair,
                               .msg_controllen = sizeof pair};
    size_t room = (self->arriving ? size_of(self->arriving) : sizeof self->prefix) - self->received;
    parts[scattered.msg_iovlen++] = (struct iovec){ahead, sizeof ahead};
    ssize_t count = recvmsg(self->fd, &scattered, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        return fail(NCS_UNREACHABLE, "the connection was closed");
    size_t size = (size_t)MAX(count, 0), in_place = MIN(size, room);
    self->emptied = size < room + sizeof ahead;
    ncs_status status = size ? take_descriptors(self, &scattered) : NCS_OK;
    if (!status) status = advance(self, in_place);
    return status ? status : copy_in(self, ahead, size - in_place);
}

ncs_status stream_receive(stream *self, blob **head, blob **tail) {
    *head = *tail = NULL;
    for (int i = 0; i < READS_PER_CALL && list_is_empty(&self->arrived) && !self->emptied; i++) {
        ncs_status status = read_some(self);
        if (status) return status;
    }
    stream_message *first = LIST_POP(&self->arrived, stream_message, in_stream);
    /* If more has come since the last read, epoll will say so. That saves a read each time. */
    if (!first) {
        self->emptied = false;
        return NCS_OK;
    }
    *head = first->head;
    *tail = first->tail;
    free(first);
    return NCS_OK;
}
