/* Validates tcp:// and ipc:// endpoints, and parses comma-separated lists of them. */
#include "transport/endpoint.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "base/status.h"

ncs_status endpoint_check(const char *endpoint, bool listening) {
    if (endpoint_is_local(endpoint))
        return fail(NCS_INVALID,
                    "\"%s\" names channels inside one program, and cannot reach other processes; "
                    "give this command, or NCS_NAMING, an endpoint such as " DEFAULT_NAMING,
                    endpoint);
    if (strncmp(endpoint, "ipc://", 6) == 0 && endpoint[6]) return NCS_OK;
    const char *colon = strrchr(endpoint, ':');
    if (strncmp(endpoint, "tcp://", 6) == 0 && colon > endpoint + 6) {
        const char *port = colon + 1;
        long number = strtol(port, NULL, 10);
        bool digits = *port && !port[strspn(port, "0123456789")];
        if (digits && number <= UINT16_MAX && (number > 0 || listening)) return NCS_OK;
        if (listening && strcmp(port, "*") == 0) return NCS_OK;
    }
    return fail(NCS_INVALID,
                "bad endpoint \"%s\"; write tcp://HOST:PORT, as in tcp://127.0.0.1:7300", endpoint);
}

static ncs_status add_item(endpoint_list *all, const char *start, size_t length, bool listening) {
    for (; length && isspace((unsigned char)*start); length--) start++;
    while (length && isspace((unsigned char)start[length - 1])) length--;
    if (!length) return NCS_OK;
    endpoint_text item = {{0}};
    if (length >= sizeof item.text)
        return fail(NCS_INVALID, "the endpoint \"%.40s...\" is longer than %zu bytes", start,
                    sizeof item.text - 1);
    memcpy(item.text, start, length);
    ncs_status status = endpoint_check(item.text, listening);
    if (status) return status;
    if (strstr(strstr(item.text, "://") + 1, "://"))
        return fail(NCS_INVALID, "bad endpoint \"%s\"; put commas between endpoints", item.text);
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].text, item.text) == 0) return NCS_OK;
    if (all->count == MAX_NAMING_DAEMONS)
        return fail(NCS_INVALID, "a list may name at most %d naming daemons", MAX_NAMING_DAEMONS);
    all->items[all->count++] = item;
    return NCS_OK;
}

ncs_status endpoint_list_read(const char *text, bool listening, endpoint_list *read) {
    read->count = 0;
    for (const char *next = text; *next; next += *next == ',') {
        size_t length = strcspn(next, ",");
        ncs_status status = add_item(read, next, length, listening);
        if (status) return status;
        next += length;
    }
    return read->count ? NCS_OK : endpoint_check(text, listening);
}
