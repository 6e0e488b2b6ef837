/* Finds where a file's messages are and which times they cover, without decompressing any. */
#ifndef CLI_MCAP_LAYOUT_H
#define CLI_MCAP_LAYOUT_H

#include "clients/cli/mcap/definitions.h"
#include "clients/cli/mcap/input.h"

typedef enum mcap_block_kind {
    MCAP_BLOCK_CHUNK,
    MCAP_BLOCK_LOOSE,  /* neighbouring messages that are in no chunk */
    MCAP_BLOCK_DAMAGE, /* all that follows a record that cannot be read */
} mcap_block_kind;

/* A part of a file that is loaded as a whole. */
typedef struct mcap_block {
    uint64_t offset;
    uint64_t length; /* in the file, with a chunk's message indexes if the index gave it */
    uint64_t size;   /* in memory */
    int64_t start, end;
    mcap_block_kind kind;
} mcap_block;

/* A note by the recorder of events that the recording lacks. */
typedef struct mcap_loss {
    const char *channel, *count, *message; /* `count` is decimal, or "unknown" */
    int64_t time;
} mcap_loss;

typedef void mcap_loss_fn(const mcap_loss *loss, void *user);

typedef struct mcap_limits {
    size_t record;      /* bytes in a message or an uncompressed chunk; less than 4 GiB */
    size_t overlap;     /* bytes of the chunks that are in memory together */
    size_t definitions; /* bytes for all schemas and channels */
    size_t blocks;      /* chunks in a file */
} mcap_limits;

/* Start from {.path = ...}. */
typedef struct mcap_layout {
    const char *path;
    uint64_t size;       /* without zeros that stand in for lost data */
    bool is_cut;         /* it ends at `size`, without a footer */
    bool lacks_no_data;  /* the end of its data section is there */
    bool has_bad_index;  /* so the file was scanned instead */
    bool lists_channels; /* its summary has given all its channels */
    int64_t start, end;  /* its first and last log time; start > end if it has no messages */
    mcap_block *blocks;  /* in the order of the file */
    size_t count;
    failure *damage; /* why the last block cannot be read, if it is MCAP_BLOCK_DAMAGE */
} mcap_layout;

/* Adds the definitions that lie outside chunks, and tells of each loss unless `on_loss` is NULL.
 * Damage is a failure only if no message comes before it. Free the layout in either case. */
ncs_status mcap_layout_read(mcap_layout *self, mcap_input *input, const mcap_limits *limits,
                            mcap_definitions *definitions, mcap_loss_fn *on_loss, void *user);

void mcap_layout_free(mcap_layout *self);

#endif
