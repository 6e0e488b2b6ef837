/* Parses a client's list of naming daemons, and describes the trouble with one that has failed. */
#include "clients/c/core/naming_daemons.h"

#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "transport/endpoint.h"

ncs_status naming_daemons_read(naming_daemons *self, const char *text) {
    bool local = endpoint_is_local(text);
    endpoint_list listed = {.count = 1};
    ncs_status status = local ? NCS_OK : endpoint_list_read(text, false, &listed);
    if (status) return status;
    self->items = calloc(listed.count, sizeof *self->items);
    if (!self->items) return fail_memory();
    self->count = listed.count;
    for (size_t i = 0; i < listed.count; i++) {
        self->items[i].endpoint = strdup(local ? text : listed.items[i].text);
        if (!self->items[i].endpoint) return fail_memory();
    }
    return NCS_OK;
}

void naming_daemons_free(naming_daemons *self) {
    for (size_t i = 0; i < self->count; i++) free(self->items[i].endpoint);
    free(self->items);
}

const char *naming_daemon_trouble(const naming_daemon *self) {
    if (self->silent_since && clock_steady() - self->silent_since >= NAMING_DAEMON_SLOW)
        return "it does not answer";
    return self->trouble.status ? self->trouble.text : NULL;
}
