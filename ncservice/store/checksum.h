/* The checksums of a row's blobs. They are part of the stored format. */
#ifndef STORE_CHECKSUM_H
#define STORE_CHECKSUM_H

#include <endian.h>
#include <xxhash.h>

#include "ncservice/engine/core/storage.h"

/* A missing payload has a sum too, so that a lost one is not taken for one that never was. */
typedef enum checksum_role {
    CHECKSUM_VALUE = 0,
    CHECKSUM_PAYLOAD = 1,
    CHECKSUM_NO_PAYLOAD = 2,
    CHECKSUM_SIZES = 3, /* only in etcd */
} checksum_role;

/* Signed, as SQLite's integers are. */
static inline int64_t checksum_of(const storage_key *key, checksum_role role, const void *data,
                                  size_t size) {
    const uint64_t words[] = {htole64(key->channel), htole64(key->kind), htole64(key->id),
                              htole64(key->part), htole64(role)};
    return (int64_t)XXH3_64bits_withSeed(data, size, XXH3_64bits(words, sizeof words));
}

#endif
