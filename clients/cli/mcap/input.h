/* An MCAP file that is open for reading at any offset. */
#ifndef CLI_MCAP_INPUT_H
#define CLI_MCAP_INPUT_H

#include <inttypes.h>

#include "base/buffer.h"
#include "clients/cli/mcap/fields.h"

/* Start from {0}. */
typedef struct mcap_input {
    const char *path; /* borrowed; NULL while no file is open */
    int descriptor;
    uint64_t size;
    buffer window; /* the bytes read last */
    uint64_t window_offset;
} mcap_input;

/* Closes the file that was open, unless it is the same. NCS_INVALID if it cannot be opened, or is
 * no regular file. */
ncs_status mcap_input_open(mcap_input *self, const char *path);
void mcap_input_close(mcap_input *self);

ncs_status mcap_input_read(mcap_input *self, uint64_t offset, size_t size, uint8_t *out);

/* The same through a buffer, whose bytes stay valid until the next call for this file. */
ncs_status mcap_input_view(mcap_input *self, uint64_t offset, size_t size, fields *bytes);

/* The CRC-32 of the bytes from `offset` up to `end`. */
ncs_status mcap_input_crc(mcap_input *self, uint64_t offset, uint64_t end, uint32_t *crc);

/* The size without the zeros at the end, which a crash leaves in place of data that had not reached
 * the disk. Fewer than MCAP_LEAST_FILL may be the end of a record, and are taken as data. */
enum { MCAP_LEAST_FILL = 16 };
ncs_status mcap_input_written_size(mcap_input *self, uint64_t *size);

/* Each sets the error for the record, such as a "chunk", at `offset`. They give NCS_INVALID and
 * NCS_TOO_LARGE. */
ncs_status mcap_damaged(const char *record, uint64_t offset, const char *cause);
ncs_status mcap_oversized(const char *record, uint64_t offset, uint64_t size, size_t limit);

#endif
