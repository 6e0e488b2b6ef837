/* Reads a chunk: its header, and its records, decompressed and checked. */
#ifndef CLI_MCAP_CHUNK_H
#define CLI_MCAP_CHUNK_H

#include "clients/cli/mcap/input.h"

typedef struct mcap_chunk {
    uint64_t offset;
    int64_t start, end; /* the first and the last log time */
    uint64_t size;      /* of the records, uncompressed */
    uint32_t crc;       /* of the same, or 0 */
    char compression[32];
    uint64_t stored_offset, stored_size; /* where the records are in the file */
} mcap_chunk;

/* Reads the header of the chunk record at `offset`, from the bytes before `end`. NCS_NOT_FOUND if
 * they end within it. */
ncs_status mcap_chunk_read_header(mcap_input *input, uint64_t offset, uint64_t end,
                                  mcap_chunk *chunk);

/* Decompresses the records into memory that the caller frees. If the file was cut at `cut` before
 * the chunk's end, it gives what can be had from the bytes before that, and the last record may be
 * incomplete. NCS_TOO_LARGE if the records take more than `limit` bytes. */
ncs_status mcap_chunk_read(mcap_input *input, const mcap_chunk *chunk, uint64_t cut, size_t limit,
                           uint8_t **records, size_t *size);

#endif
