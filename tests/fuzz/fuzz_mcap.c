/* The MCAP reader. Any file gives messages within the window and the limits, or an error that names
 * an offset. */
#include <stdlib.h>

#include "base/clock.h"
#include "clients/cli/mcap/reader.h"
#include "tests/fuzz/fuzz.h"

/* Small enough for an input of 4 KiB to reach each. */
static const mcap_limits limits = {
    .record = 64 * KIB, .overlap = 96 * KIB, .definitions = 8 * KIB, .blocks = 32};

static void check_loss(const mcap_loss *loss, void *user) {
    size_t size = strlen(loss->channel) + strlen(loss->count) + strlen(loss->message);
    require(size <= *(const size_t *)user);
}

static size_t measure_properties(const ncs_property *items, size_t count) {
    size_t size = 0;
    require(count <= MCAP_MAX_PROPERTIES);
    for (size_t i = 0; i < count; i++) {
        require(items[i].kind >= NCS_BOOLEAN && items[i].kind <= NCS_STRING);
        size += strlen(items[i].name);
        if (items[i].kind == NCS_STRING) size += strlen(items[i].value.string);
    }
    return size;
}

/* Reads every byte that the message points to, for the sanitizer. */
static void check_message(const mcap_message *message) {
    const mcap_channel *channel = message->channel;
    const char *texts[] = {channel->topic,           channel->encoding,       channel->schema_name,
                           channel->schema_encoding, message->options.domain, message->options.name,
                           message->supplier};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        require(!texts[i] || strlen(texts[i]) < limits.record);
    free(copy_exactly(channel->schema, channel->schema_size));
    free(copy_exactly(message->body, message->size));
    size_t size = message->size +
                  measure_properties(message->options.header, message->options.header_count) +
                  measure_properties(message->options.data, message->options.data_count);
    require(size <= limits.record);
    require(channel->domain || !message->is_request);
}

/* Counts the messages in the window. False after an error. */
static bool read_all(size_t size, int64_t from, int64_t until, size_t *count) {
    const char *path = scratch_path("input.mcap");
    mcap_reader *reader = NULL;
    mcap_message *message = NULL;
    bool is_sorted = false;
    ncs_status status = mcap_reader_open(&path, 1, limits, check_loss, &size, &reader);
    for (size_t i = 0; !status && from && mcap_reader_topic(reader, i);) i++;
    if (!status) status = mcap_reader_start(reader, from, until, &is_sorted);
    while (!status && !(status = mcap_reader_next(reader, &message)) && message) {
        require(message->time >= from && message->time < until);
        check_message(message);
        ++*count;
    }
    if (refused(status)) {
        require(status == NCS_INVALID || status == NCS_TOO_LARGE);
        require(strstr(ncs_last_error(), "byte ") || strstr(ncs_last_error(), "not an MCAP file"));
    }
    mcap_reader_close(&reader);
    return !status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t all = 0, some = 0;
    scratch_write("input.mcap", data, size);
    bool is_sound = read_all(size, 0, NEVER, &all);
    read_all(size, 2, 5, &some);
    require(!is_sound || some <= all);
    return 0;
}
