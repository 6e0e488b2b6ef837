/* The in-process transport, for endpoints that begin with "local:".
 *
 * It has no thread. A listener's events run on the thread that sends on a pipe or closes it, so a
 * frame reaches the listener with no hand-over. The answers wait in the pipe's mailbox. Every such
 * endpoint means this process, so a pipe finds its listener by the service's name. */
#ifndef TRANSPORT_INPROC_INPROC_H
#define TRANSPORT_INPROC_INPROC_H

#include <pthread.h>

#include "transport/transport.h"

/* Any number of threads may connect through it at once. It borrows `lock`, and holds that while it
 * calls a listener's events. Elsewhere the listeners' owner must hold it to use a listener or a
 * peer. The user of a pipe must not hold it, and finds its last error unchanged by those events. */
ncs_status inproc_open(pthread_mutex_t *lock, transport **opened);

#endif
