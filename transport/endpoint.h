/* Endpoints as users write them, alone or in a list, and the one that a daemon gives to others. */
#ifndef TRANSPORT_ENDPOINT_H
#define TRANSPORT_ENDPOINT_H

#include <ncs/status.h>

enum { MAX_NAMING_DAEMONS = 8, ENDPOINT_SIZE = 256 };

typedef struct endpoint_text {
    char text[ENDPOINT_SIZE];
} endpoint_text;

typedef struct endpoint_list {
    endpoint_text items[MAX_NAMING_DAEMONS];
    size_t count;
} endpoint_list;

/* NCS_INVALID, showing the form, unless `endpoint` is tcp://HOST:PORT or ipc://PATH. A port of * is
 * for listening only. */
ncs_status endpoint_check(const char *endpoint, bool listening);

/* Reads and checks endpoints with commas between them. Blanks around one, empty items and repeats
 * are passed over, but there must be at least one. */
ncs_status endpoint_list_read(const char *text, bool listening, endpoint_list *read);

/* What to advertise for `listening`, which has its real port. That is itself, unless it is on all
 * interfaces. Then the host is the address from which this one reaches the first daemon of the list
 * `naming` that is not on loopback; or else its first interface's; or else loopback. It may look a
 * daemon's name up, but sends it nothing. */
endpoint_text endpoint_to_advertise(const char *listening, const char *naming);

#endif
