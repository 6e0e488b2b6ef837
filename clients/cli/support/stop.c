/* Lets a long-running command stop cleanly on SIGINT or SIGTERM. */
#include "clients/cli/support/stop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/status.h"

static atomic_bool requested;
static atomic_int cause = SIGTERM;
static int wakeup = -1; /* never read, so it stays readable after the request */
static _Atomic(ncs_client *) interruptible;

void stop_request(void) {
    requested = true;
    eventfd_write(wakeup, 1);
}

bool stop_requested(void) {
    return requested;
}

int stop_signal(void) {
    return cause;
}

static void on_signal(int number) {
    int saved = errno;
    cause = number;
    stop_request();
    ncs_client *client = interruptible;
    if (client) ncs_client_interrupt(client);
    errno = saved;
}

ncs_status stop_on_signals(ncs_client *client) {
    if (wakeup < 0) wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeup < 0) return fail(NCS_SYSTEM, "cannot watch for signals: %s", strerror(errno));
    interruptible = client;
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    return NCS_OK;
}

void stop_close_client(ncs_client **client) {
    interruptible = NULL;
    ncs_client_close(client);
}

ncs_status stop_wait(int descriptor, short events, int64_t deadline) {
    struct pollfd items[] = {{.fd = descriptor, .events = events},
                             {.fd = wakeup, .events = POLLIN}};
    while (!requested) {
        int64_t left = MAX(0, deadline - clock_steady());
        const struct timespec timeout = {.tv_sec = left / SECOND, .tv_nsec = left % SECOND};
        int found = ppoll(items, COUNT_OF(items), deadline == NEVER ? NULL : &timeout, NULL);
        if (found < 0 && errno != EINTR) return fail(NCS_SYSTEM, "poll: %s", strerror(errno));
        if (found == 0) return fail(NCS_TIMEOUT, "the wait ran out");
        if (found > 0 && items[0].revents) return NCS_OK;
    }
    return fail(NCS_INTERRUPTED, "interrupted");
}
