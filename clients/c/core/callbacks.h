/* The client's callback thread. What happens under the lock is told from here, in order, so that a
 * slow callback or log sink holds up no traffic. It starts with the first supplier or consumer that
 * has a callback, or with the first log line. */
#ifndef CLIENT_NOTIFIER_H
#define CLIENT_NOTIFIER_H

#include "clients/c/core/client.h"

typedef struct callback {
    list in_client;
    void (*run)(const struct callback *self); /* called without the lock */
    ncs_client *client;
    attachment *about; /* NULL for a log line */
    int code;          /* a level, a state or a fate */
    uint64_t first, count;
    char *text;
} callback;

/* Starts the thread, unless it runs. */
ncs_status callbacks_start(ncs_client *self);

/* For an attachment with callbacks, before its first notice: starts the thread, and allocates its
 * `reserve`, which the attachment frees. */
ncs_status callbacks_prepare(attachment *about);

/* Queues a copy of a notice about an attachment. A run of events that continues the last notice
 * about its supplier is merged into it. When out of memory it uses the attachment's spare notice,
 * and returns false if that is taken. */
bool callbacks_post(const callback *draft);

/* Queues the attachment's last change of state. It cannot fail, and borrows the text. */
void callbacks_post_last(const callback *draft);

/* Lines that cannot be queued are counted, and a later line says how many. The last error stays. */
void client_log(ncs_client *self, ncs_log_level level, const char *format, ...) PRINTF_LIKE(3);

/* Waits until the notices about an attachment are told, and discards any that are not by then. */
void callbacks_flush(attachment *about, const call_deadline *deadline);

/* Discards the notices about an attachment, or with NULL all of them. */
void callbacks_discard(ncs_client *self, const attachment *about);

/* Tells what is queued, and ends the thread. */
void callbacks_stop(ncs_client *self, const call_deadline *deadline);

#endif
