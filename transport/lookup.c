/* Looking up a host name. getaddrinfo cannot be interrupted, so its thread is detached, and the
 * last to let go of a lookup frees it. */
#include "transport/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

/* A result that nobody was waiting for is kept this long for the next attempt to connect. */
#define RESULT_LIFETIME (3 * SECOND)

struct lookup {
    list in_unread;
    atomic_int references;
    int done_fd;
    endpoint_text endpoint;
    _Atomic int64_t done_at; /* 0 until the thread has written what follows */
    int error, system_error;
    endpoint_list found;
};

void lookup_release(lookup **self) {
    if (*self && atomic_fetch_sub(&(*self)->references, 1) == 1) {
        if ((*self)->done_fd >= 0) close((*self)->done_fd);
        free(*self);
    }
    *self = NULL;
}

static void *look_up(void *argument) {
    lookup *self = argument;
    struct addrinfo *all = NULL, wanted = {.ai_socktype = SOCK_STREAM};
    errno = 0;
    self->error = getaddrinfo(endpoint_host(self->endpoint.text).text, NULL, &wanted, &all);
    self->system_error = errno;
    for (const struct addrinfo *each = all; each; each = each->ai_next)
        endpoint_list_add(&self->found, endpoint_at(each->ai_addr, self->endpoint.text).text);
    if (all) freeaddrinfo(all);
    atomic_store(&self->done_at, clock_steady());
    eventfd_write(self->done_fd, 1);
    lookup_release(&self);
    return NULL;
}

static void unlist(lookup *self) {
    list_remove(&self->in_unread);
    lookup_release(&self);
}

ncs_status lookup_start(list *unread, const char *endpoint, lookup **started) {
    LIST_EACH (each, unread, lookup, in_unread) {
        if (lookup_is_done(each) && clock_steady() - each->done_at > RESULT_LIFETIME) {
            unlist(each);
        } else if (strcmp(each->endpoint.text, endpoint) == 0) {
            each->references++;
            *started = each;
            return NCS_OK;
        }
    }
    lookup *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->references = 3; /* the caller, the list and the thread */
    self->endpoint = endpoint_from(endpoint);
    self->done_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t thread;
    ncs_status status = self->done_fd < 0
                            ? fail(NCS_SYSTEM, "cannot look up a name: %s", strerror(errno))
                            : thread_start(&thread, look_up, self);
    if (status) {
        self->references = 1;
        lookup_release(&self);
        return status;
    }
    pthread_detach(thread);
    list_append(unread, &self->in_unread);
    *started = self;
    return NCS_OK;
}

int lookup_descriptor(const lookup *self) {
    return self->done_fd;
}

bool lookup_is_done(const lookup *self) {
    return atomic_load(&self->done_at) != 0;
}

ncs_status lookup_take(lookup *self, const endpoint_list **found) {
    if (list_is_linked(&self->in_unread)) {
        list_remove(&self->in_unread);
        self->references--; /* the caller still has one */
    }
    *found = &self->found;
    if (!self->error) return NCS_OK;
    /* Out of descriptors, the C library says that the name is unknown. */
    bool is_local = self->error == EAI_SYSTEM || self->system_error == EMFILE;
    return fail(NCS_UNREACHABLE, "the host name \"%s\" does not resolve: %s",
                endpoint_host(self->endpoint.text).text,
                is_local ? strerror(self->system_error) : gai_strerror(self->error));
}

void lookups_clear(list *unread) {
    LIST_EACH (each, unread, lookup, in_unread) unlist(each);
}
