/* The client's callback thread. What happens under the lock is told from here, in order, so that a
 * slow callback or log sink holds up no traffic. It starts with the first notice. */
#ifndef CLIENT_NOTIFIER_H
#define CLIENT_NOTIFIER_H

#include "clients/c/client.h"

typedef struct notice {
    list in_client;
    void (*tell)(const struct notice *self); /* called without the lock */
    ncs_client *client;
    attachment *about; /* NULL for a log line */
    int code;          /* a level, a state or a fate */
    uint64_t first, count;
    char *text;
} notice;

/* Queues a copy. A run of events that continues the last notice about its supplier is merged into
 * it. */
void notifier_post(const notice *draft);

void client_log(ncs_client *self, ncs_log_level level, const char *format, ...) PRINTF_LIKE(3);

/* Waits until the notices about an attachment are told, and discards any that are not by then. */
void notifier_flush(attachment *about, const waiter *patience);

/* Discards the notices about an attachment, or with NULL all of them. */
void notifier_discard(ncs_client *self, const attachment *about);

/* Tells what is queued, and ends the thread. */
void notifier_stop(ncs_client *self, const waiter *patience);

#endif
