/* Writes straight to standard output, and keeps pace with its reader. */
#include "clients/cli/support/unbuffered.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/status.h"
#include "clients/cli/support/stop.h"

ncs_status unbuffered_write(const buffer *text) {
    for (size_t done = 0; done < text->size;) {
        ssize_t count = write(STDOUT_FILENO, text->data + done, text->size - done);
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno == EAGAIN) {
            ncs_status status = stop_wait(STDOUT_FILENO, POLLOUT, NEVER);
            if (status) return status;
        } else if (errno != EINTR) {
            ncs_status status = errno == EPIPE ? NCS_CLOSED : NCS_SYSTEM;
            return fail(status, "cannot write to standard output: %s", strerror(errno));
        }
    }
    return NCS_OK;
}

void unbuffered_shrink_pipe(void) {
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1);
}

/* A pipe counts as writable only while a whole page of it is free. */
void unbuffered_await_reader(void) {
    stop_wait(STDOUT_FILENO, POLLOUT, NEVER);
}
