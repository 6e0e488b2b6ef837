/* Writes and reads lists of operations. */
#include "ncservice/etcd/operation.h"

#include <endian.h>
#include <string.h>

static void add(buffer *all, uint8_t letter, const char *name, const void *bytes, size_t size) {
    buffer_append(all, &letter, 1);
    buffer_append(all, name, strlen(name) + 1);
    buffer_append(all, &(uint32_t){htole32((uint32_t)size)}, sizeof(uint32_t));
    buffer_append(all, bytes, size);
}

void operation_put(buffer *all, const char *name, const void *value, size_t size) {
    add(all, OPERATION_PUT, name, value, size);
}

void operation_delete(buffer *all, const char *from, const char *until) {
    add(all, OPERATION_DELETE, from, until, strlen(until) + 1);
}

operation operation_at(const buffer *all, size_t at) {
    const char *name = (const char *)all->data + at + 1;
    const uint8_t *after_name = (const uint8_t *)name + strlen(name) + 1;
    uint32_t size = 0;
    memcpy(&size, after_name, sizeof size);
    operation found = {all->data[at], name, after_name + sizeof size, le32toh(size), 0};
    found.next = (size_t)(found.bytes - all->data) + found.size;
    return found;
}
