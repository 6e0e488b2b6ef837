/* Validates tcp:// and ipc:// endpoints, and parses comma-separated lists of them. */
#include "transport/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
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
    if (endpoint_list_add(all, item.text)) return NCS_OK;
    return fail(NCS_INVALID, "a list may have at most %d endpoints", MAX_ENDPOINTS);
}

ncs_status endpoint_list_read_own(const char *text, bool listening, endpoint_list *read) {
    read->count = 0;
    for (const char *next = text; *next; next += *next == ',') {
        size_t length = strcspn(next, ",");
        ncs_status status = add_item(read, next, length, listening);
        if (status) return status;
        next += length;
    }
    return read->count ? NCS_OK : endpoint_check(text, listening);
}

ncs_status endpoint_list_read(const char *text, bool listening, endpoint_list *read) {
    ncs_status status = endpoint_list_read_own(text, listening, read);
    if (read->count <= MAX_NAMING_DAEMONS) return status;
    return fail(NCS_INVALID, "a list may name at most %d naming daemons", MAX_NAMING_DAEMONS);
}

bool endpoint_list_add(endpoint_list *self, const char *endpoint) {
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(self->items[i].text, endpoint) == 0) return true;
    if (self->count == MAX_ENDPOINTS) return false;
    self->items[self->count++] = endpoint_from(endpoint);
    return true;
}

bool endpoint_list_equal(const endpoint_list *one, const endpoint_list *other) {
    bool equal = one->count == other->count;
    for (size_t i = 0; equal && i < one->count; i++)
        equal = strcmp(one->items[i].text, other->items[i].text) == 0;
    return equal;
}

endpoint_text endpoint_from(const char *text) {
    endpoint_text copy;
    snprintf(copy.text, sizeof copy.text, "%s", text);
    return copy;
}

endpoint_text endpoint_host(const char *endpoint) {
    endpoint_text host = {""};
    const char *end = strrchr(endpoint, ':');
    if (strncmp(endpoint, "tcp://", 6) != 0 || end < endpoint + 6) return host;
    const char *start = endpoint + 6;
    int brackets = *start == '[' && end[-1] == ']';
    snprintf(host.text, sizeof host.text, "%.*s", (int)(end - start) - 2 * brackets,
             start + brackets);
    return host;
}

bool endpoint_has_name(const char *endpoint) {
    endpoint_text host = endpoint_host(endpoint);
    host.text[strcspn(host.text, "%")] = '\0'; /* the interface of a link-local address */
    struct in6_addr either;
    return *host.text && inet_pton(AF_INET, host.text, &either) != 1 &&
           inet_pton(AF_INET6, host.text, &either) != 1;
}

endpoint_text endpoint_at(const struct sockaddr *address, const char *endpoint) {
    bool six = address->sa_family == AF_INET6;
    char host[2 * INET6_ADDRSTRLEN] = "";
    getnameinfo(address, six ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, NULL, 0, NI_NUMERICHOST);
    endpoint_text there;
    snprintf(there.text, sizeof there.text, "tcp://%s%s%s%s", six ? "[" : "", host, six ? "]" : "",
             strrchr(endpoint, ':'));
    return there;
}
