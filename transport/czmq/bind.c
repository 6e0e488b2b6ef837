/* Binding, with errors that say what to do. */
#include "transport/czmq/bind.h"

#include "base/status.h"
#include "transport/socket_path.h"

#define IPC "ipc://"

static ncs_status bind_one(zsock_t *socket, const char *endpoint, endpoint_text *bound) {
    zsock_set_ipv6(socket, strchr(endpoint, '[') != NULL);
    /* For a port of *, czmq would take the lowest that is free, which is often that of a daemon
     * that has just died. With 0 the kernel chooses. */
    int length = (int)strlen(endpoint);
    bool any = strncmp(endpoint, IPC, strlen(IPC)) != 0 && endpoint[length - 1] == '*';
    if (zsock_bind(socket, "%.*s%s", length - any, endpoint, any ? "0" : "") >= 0) {
        char *last = zsock_last_endpoint(socket);
        snprintf(bound->text, sizeof bound->text, "%s", last);
        zstr_free(&last);
        return NCS_OK;
    }
    if (errno == EADDRINUSE)
        return fail(NCS_SYSTEM, "the port is in use; stop the program that has it, or choose "
                                "another with --listen");
    if (errno == ENODEV || errno == EADDRNOTAVAIL)
        return fail(NCS_SYSTEM, "give an address, a name or an interface of this host, or *");
    return fail(NCS_SYSTEM, "%s", zmq_strerror(errno));
}

ncs_status bind_all(zsock_t *socket, const endpoint_list *wanted, endpoint_list *bound) {
    for (bound->count = 0; bound->count < wanted->count; bound->count++) {
        const char *endpoint = wanted->items[bound->count].text;
        ncs_status status = endpoint_check(endpoint, true);
        if (status) return status;
        /* libzmq deletes whatever is at the path, be it a live socket or an ordinary file. */
        socket_path path = {.lock = -1};
        if (strncmp(endpoint, IPC, strlen(IPC)) == 0)
            status = socket_path_claim(&path, endpoint + strlen(IPC));
        if (!status) status = bind_one(socket, endpoint, &bound->items[bound->count]);
        socket_path_release(&path);
        if (status) return fail(status, "cannot listen on %s: %s", endpoint, ncs_last_error());
    }
    return NCS_OK;
}
