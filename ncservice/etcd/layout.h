/* How a row lies in etcd: as one record, whose start is the value of its head key and whose rest is
 * cut into pieces. Heads are small, so that rows can be weighed without fetching their payloads.
 * All of this is part of the stored format. */
#ifndef ETCD_LAYOUT_H
#define ETCD_LAYOUT_H

#include "base/buffer.h"
#include "ncservice/store/key.h"

enum { LAYOUT_HEAD_SIZE = 1024, LAYOUT_PIECE_SIZE = 256 * 1024 };

/* What etcd is taken to spend on a key besides its value. */
enum { LAYOUT_KEY_WEIGHT = 192 };

/* A key's name under the root. */
typedef struct key_name {
    char text[96];
} key_name;

key_name layout_head(storage_key key);
key_name layout_piece(storage_key key, size_t index);

/* Takes the name of a head, or with `index` of a piece. False if it is no such name. */
bool layout_parse(const char *name, storage_key *key, size_t *index);

/* Compresses the payload if that is worth it. */
void layout_pack(const storage_row *row, buffer *record);

/* The size of the record that begins with this head. If it cannot tell, that of the head. */
size_t layout_record_size(const storage_key *key, const buffer *head);

/* Likewise the size of its value and its payload, once that is decompressed. */
size_t layout_row_size(const storage_key *key, const buffer *head);

size_t layout_piece_count(size_t record_size);

/* What a row adds to the bytes used. */
uint64_t layout_weight(size_t record_size);

/* Fails only for want of memory. The caller releases the row's blobs either way. */
ncs_status layout_unpack(const storage_key *key, const buffer *record, storage_row *row);

#endif
