/* An MCAP file that is open for reading at any offset. It is read and not mapped, so that a file
 * that shrinks or a disk that fails gives an error instead of SIGBUS. */
#include "clients/cli/mcap/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "base/units.h"

enum { READ_AHEAD = 16 * 1024, PIECE = 256 * 1024 };

ncs_status mcap_input_open(mcap_input *self, const char *path) {
    if (self->path == path) return NCS_OK;
    mcap_input_close(self);
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return fail(NCS_INVALID, "cannot open it: %s", strerror(errno));
    struct stat facts = {0};
    if (fstat(descriptor, &facts) || !S_ISREG(facts.st_mode)) {
        close(descriptor);
        return fail(NCS_INVALID, S_ISDIR(facts.st_mode)
                                     ? "it is a folder; name the files in it"
                                     : "it is not a regular file; save the recording to one first");
    }
    *self = (mcap_input){.path = path, .descriptor = descriptor, .size = (uint64_t)facts.st_size};
    return NCS_OK;
}

void mcap_input_close(mcap_input *self) {
    if (self->path) close(self->descriptor);
    buffer_free(&self->window);
    *self = (mcap_input){0};
}

ncs_status mcap_input_read(mcap_input *self, uint64_t offset, size_t size, uint8_t *out) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(self->descriptor, out + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return fail(NCS_SYSTEM, "cannot read byte %" PRIu64 ": %s", offset + done,
                        got ? strerror(errno) : "the file has become shorter");
        done += (size_t)got;
    }
    return NCS_OK;
}

ncs_status mcap_input_view(mcap_input *self, uint64_t offset, size_t size, fields *bytes) {
    *bytes = (fields){.at = (const uint8_t *)""};
    if (!size) return NCS_OK;
    if (offset < self->window_offset || offset + size > self->window_offset + self->window.size) {
        size_t ahead = offset < self->size ? MIN(self->size - offset, (size_t)READ_AHEAD) : 0;
        self->window.size = 0;
        self->window_offset = offset;
        uint8_t *room = buffer_extend(&self->window, MAX(size, ahead));
        ncs_status status =
            room ? mcap_input_read(self, offset, self->window.size, room) : fail_memory();
        if (status) {
            buffer_free(&self->window);
            return status;
        }
    }
    *bytes = (fields){.at = self->window.data + (offset - self->window_offset), .size = size};
    return NCS_OK;
}

ncs_status mcap_input_crc(mcap_input *self, uint64_t offset, uint64_t end, uint32_t *crc) {
    *crc = 0;
    for (fields piece; offset < end; offset += piece.size) {
        ncs_status status = mcap_input_view(self, offset, MIN(end - offset, (size_t)PIECE), &piece);
        if (status) return status;
        *crc = (uint32_t)crc32_z(*crc, piece.at, piece.size);
    }
    return NCS_OK;
}

ncs_status mcap_input_written_size(mcap_input *self, uint64_t *size) {
    *size = self->size;
    for (fields piece = {0}; *size && !piece.size;) {
        size_t step = MIN(*size, (size_t)READ_AHEAD);
        ncs_status status = mcap_input_view(self, *size - step, step, &piece);
        if (status) return status;
        for (; piece.size && !piece.at[piece.size - 1]; piece.size--) --*size;
    }
    if (*size && self->size - *size < MCAP_LEAST_FILL) *size = self->size;
    return NCS_OK;
}

ncs_status mcap_damaged(const char *record, uint64_t offset, const char *cause) {
    return fail(NCS_INVALID, "the %s at byte %" PRIu64 " is damaged: %s", record, offset, cause);
}

ncs_status mcap_oversized(const char *record, uint64_t offset, uint64_t size, size_t limit) {
    return fail(NCS_TOO_LARGE,
                "the %s at byte %" PRIu64 " is damaged or too large: it claims %" PRIu64
                " bytes, and the limit is %s",
                record, offset, size, format_size(limit).text);
}
