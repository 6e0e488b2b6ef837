/* Reads lines from a descriptor, in bounded memory. */
#include "clients/cli/support/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/units.h"

#define CHUNK (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

ncs_status lines_fill(lines *input) {
    buffer *held = &input->held;
    if (input->start > 0) {
        held->size -= input->start;
        memmove(held->data, held->data + input->start, held->size);
        input->start = 0;
    }
    if (held->size > input->limit)
        return fail(NCS_TOO_LARGE, "the line is longer than %s", format_size(input->limit).text);

    size_t wanted = MIN(CHUNK, input->limit + 1 - held->size);
    uint8_t *room = buffer_extend(held, wanted);
    if (!room) return fail_memory();
    ssize_t count = read(input->descriptor, room, wanted);
    held->size -= wanted - (size_t)MAX(count, 0);
    if (count < 0 && errno != EINTR && errno != EAGAIN)
        return fail(NCS_SYSTEM, "cannot read: %s", strerror(errno));
    if (count == 0) {
        input->ended = true;
        /* The last line may lack its end. There is room for one, as nothing was read. */
        if (held->size > 0) held->data[held->size++] = '\n';
    }
    return NCS_OK;
}

const char *lines_take(lines *input, size_t *length) {
    if (input->start == input->held.size) return NULL;
    if (input->after_carriage_return && input->held.data[input->start] == '\n') input->start++;
    input->after_carriage_return = false;

    char *line = (char *)input->held.data + input->start;
    size_t available = input->held.size - input->start, end = input->scanned;
    while (end < available && line[end] != '\n' && line[end] != '\r') end++;
    input->scanned = end < available ? 0 : end;
    if (end == available) return NULL;

    input->after_carriage_return = line[end] == '\r';
    input->start += end + 1;
    input->number++;
    line[end] = '\0';
    /* On any line, since joined files keep theirs. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (strncmp(line, BYTE_ORDER_MARK, mark) != 0) mark = 0;
    *length = end - mark;
    return line + mark;
}

void lines_free(lines *input) {
    buffer_free(&input->held);
}
