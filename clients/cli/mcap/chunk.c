/* Reads a chunk. It is decompressed piece by piece into a buffer of the size that its header
 * declares, so no content can make it take more memory than that. */
#include "clients/cli/mcap/chunk.h"

#include <lz4frame.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/macros.h"
#include "clients/cli/mcap/format.h"

enum { PIECE = 256 * 1024, LONGEST_HEADER = 256 };

/* zstd's own limit on its window, and the window of its levels up to 19. */
enum { LARGE_WINDOW_LOG = 27, USUAL_WINDOW_LOG = 23 };

/* With neither context, the records are not compressed. */
typedef struct decoder {
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
    uint8_t *out;
    size_t size, capacity;
    bool is_done; /* a frame has ended at the declared size; some writers pad after that */
} decoder;

ncs_status mcap_chunk_read_header(mcap_input *input, uint64_t offset, uint64_t end,
                                  mcap_chunk *chunk) {
    fields header;
    size_t size = MIN(end - offset, (size_t)LONGEST_HEADER);
    ncs_status status = mcap_input_view(input, offset, size, &header);
    if (status) return status;
    uint64_t opcode = fields_number(&header, 1), length = fields_number(&header, 8);
    *chunk = (mcap_chunk){.offset = offset};
    chunk->start = fields_time(&header);
    chunk->end = fields_time(&header);
    chunk->size = fields_number(&header, 8);
    chunk->crc = (uint32_t)fields_number(&header, 4);
    fields compression = fields_sized(&header);
    chunk->stored_size = fields_number(&header, 8);
    chunk->stored_offset = offset + size - header.size;
    if (opcode != MCAP_CHUNK) return mcap_damaged("chunk", offset, "its opcode is wrong");
    if (header.failed && size < LONGEST_HEADER)
        return fail(NCS_NOT_FOUND, "the chunk at byte %" PRIu64 " is incomplete", offset);
    uint64_t used = size - header.size - MCAP_RECORD_PREFIX_SIZE;
    if (header.failed || used > length || chunk->stored_size > length - used)
        return mcap_damaged("chunk", offset, "its fields do not fit its length");
    if (chunk->start > chunk->end) return mcap_damaged("chunk", offset, "it ends before it starts");
    snprintf(chunk->compression, sizeof chunk->compression, "%.*s", (int)compression.size,
             (const char *)compression.at);
    return NCS_OK;
}

static ncs_status start_decoder(decoder *self, const mcap_chunk *chunk, size_t limit) {
    if (!strcmp(chunk->compression, "zstd")) {
        self->zstd = ZSTD_createDCtx();
        if (!self->zstd) return fail_memory();
        ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax,
                               limit >> LARGE_WINDOW_LOG ? LARGE_WINDOW_LOG : USUAL_WINDOW_LOG);
    } else if (!strcmp(chunk->compression, "lz4")) {
        if (LZ4F_isError(LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION)))
            return fail_memory();
    } else if (*chunk->compression) {
        return fail(NCS_INVALID,
                    "the chunk at byte %" PRIu64 " has the compression \"%s\"; only zstd, lz4 and "
                    "none can be read",
                    chunk->offset, chunk->compression);
    }
    return NCS_OK;
}

/* Takes some of the piece. Returns what is wrong with it, or NULL. */
static const char *decode_some(decoder *self, fields *piece) {
    size_t taken = piece->size, made = self->capacity - self->size, result = 1;
    uint8_t *out = self->out + self->size;
    if (self->zstd) {
        ZSTD_inBuffer from = {piece->at, taken, 0};
        ZSTD_outBuffer to = {out, made, 0};
        result = ZSTD_decompressStream(self->zstd, &to, &from);
        if (ZSTD_isError(result)) return ZSTD_getErrorName(result);
        taken = from.pos;
        made = to.pos;
    } else if (self->lz4) {
        result = LZ4F_decompress(self->lz4, out, &made, piece->at, &taken, NULL);
        if (LZ4F_isError(result)) return LZ4F_getErrorName(result);
    } else {
        taken = made = MIN(taken, made);
        memcpy(out, piece->at, made);
    }
    fields_take(piece, taken);
    self->size += made;
    self->is_done = result == 0 && self->size == self->capacity - 1;
    return self->size == self->capacity ? "it holds more than the size that it declares" : NULL;
}

/* Decodes the stored bytes before `end`. */
static ncs_status decode(decoder *self, mcap_input *input, const mcap_chunk *chunk, size_t limit,
                         uint64_t end) {
    *self = (decoder){.out = self->out, .capacity = self->capacity};
    ncs_status status = start_decoder(self, chunk, limit);
    for (uint64_t at = chunk->stored_offset; !status && !self->is_done && at < end; at += PIECE) {
        fields piece;
        status = mcap_input_view(input, at, MIN(end - at, (size_t)PIECE), &piece);
        while (!status && !self->is_done && piece.size) {
            const char *cause = decode_some(self, &piece);
            if (cause) status = mcap_damaged("chunk", chunk->offset, cause);
        }
    }
    ZSTD_freeDCtx(self->zstd);
    LZ4F_freeDecompressionContext(self->lz4);
    return status;
}

static ncs_status check(const decoder *self, const mcap_chunk *chunk) {
    if (self->size != chunk->size)
        return mcap_damaged("chunk", chunk->offset, "it holds less than the size that it declares");
    if (chunk->crc && chunk->crc != crc32_z(0, self->out, self->size))
        return mcap_damaged("chunk", chunk->offset, "its CRC does not match");
    return NCS_OK;
}

ncs_status mcap_chunk_read(mcap_input *input, const mcap_chunk *chunk, uint64_t cut, size_t limit,
                           uint8_t **records, size_t *size) {
    if (chunk->size > limit) return mcap_oversized("chunk", chunk->offset, chunk->size, limit);
    /* The spare byte shows a chunk that holds more than it declares. */
    decoder made = {.out = malloc(chunk->size + 1), .capacity = chunk->size + 1};
    if (!made.out) return fail_memory();
    uint64_t end = chunk->stored_offset + chunk->stored_size;
    /* Only a CRC can show that the zeros after a cut are the chunk's own. */
    bool may_be_whole = end <= cut || (end <= input->size && chunk->crc);
    ncs_status status = may_be_whole ? decode(&made, input, chunk, limit, end) : NCS_INVALID;
    if (!status) status = check(&made, chunk);
    if (status && end > cut) status = decode(&made, input, chunk, limit, cut);
    if (status) free(made.out);
    *records = status ? NULL : made.out;
    *size = status ? 0 : made.size;
    return status;
}
