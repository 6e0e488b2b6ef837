/* Endpoints, such as tcp://HOST:PORT: checking them, taking them apart, and lists of them. */
#ifndef TRANSPORT_ENDPOINT_H
#define TRANSPORT_ENDPOINT_H

#include <ncs/status.h>
#include <stdbool.h>
#include <sys/socket.h>

enum { MAX_NAMING_DAEMONS = 8, MAX_ENDPOINTS = 32, ENDPOINT_SIZE = 256 };

typedef struct endpoint_text {
    char text[ENDPOINT_SIZE];
} endpoint_text;

typedef struct endpoint_list {
    endpoint_text items[MAX_ENDPOINTS];
    size_t count;
} endpoint_list;

/* NCS_INVALID, showing the form, unless `endpoint` is tcp://HOST:PORT or ipc://PATH. A port of * is
 * for listening only. */
ncs_status endpoint_check(const char *endpoint, bool listening);

/* Reads and checks endpoints with commas between them. Blanks around one, empty items and repeats
 * are ignored, but there must be from one to MAX_NAMING_DAEMONS. */
ncs_status endpoint_list_read(const char *text, bool listening, endpoint_list *read);

/* The same for the endpoints of one daemon, of which there may be MAX_ENDPOINTS. */
ncs_status endpoint_list_read_own(const char *text, bool listening, endpoint_list *read);

/* Appends it, unless it is there already. False if the list is full. */
bool endpoint_list_add(endpoint_list *self, const char *endpoint);
bool endpoint_list_equal(const endpoint_list *one, const endpoint_list *other);

endpoint_text endpoint_from(const char *text);

/* The host of a tcp:// endpoint, without brackets. It is "" for any other kind. */
endpoint_text endpoint_host(const char *endpoint);

/* Whether it has a host that is not an address in numbers. */
bool endpoint_has_name(const char *endpoint);

/* The tcp:// endpoint with that address, in numbers, and the port of `endpoint`. */
endpoint_text endpoint_at(const struct sockaddr *address, const char *endpoint);

#endif
