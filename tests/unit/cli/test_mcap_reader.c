/* The MCAP reader, on files that are built here record by record: their order, cuts and damage. */
#include <lz4frame.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "clients/cli/mcap/format.h"
#include "clients/cli/mcap/reader.h"
#include "tests/unit/unit.h"

/* Where a chunk record has these fields. */
enum { AT_LENGTH = 1, AT_SIZE = 25, AT_CRC = 33 };

static const char *const compressions[] = {"", "zstd", "lz4"};

/* A file in the making. A message's body is one letter. */
typedef struct draft {
    buffer file, chunk, index;
    const char *compression; /* NULL for no chunks */
    uint64_t start, end;
    size_t last_chunk, padding;
} draft;

static void put_number(buffer *out, uint64_t value, size_t size) {
    value = htole64(value);
    buffer_append(out, &value, size);
}

static void put_string(buffer *out, const char *text) {
    put_number(out, strlen(text), 4);
    buffer_append(out, text, strlen(text));
}

/* Takes over the content. */
static void put_record(buffer *out, unsigned opcode, buffer *content) {
    put_number(out, opcode, 1);
    put_number(out, content->size, 8);
    buffer_append(out, content->data, content->size);
    buffer_free(content);
}

static void overwrite(buffer *file, size_t offset, uint64_t value, size_t size) {
    value = htole64(value);
    memcpy(file->data + offset, &value, size);
}

static buffer *records_of(draft *self) {
    return self->compression ? &self->chunk : &self->file;
}

static draft begin(const char *compression) {
    draft self = {.compression = compression, .start = UINT64_MAX};
    buffer content = {0};
    buffer_append(&self.file, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    put_number(&content, 0, 8);
    put_record(&self.file, MCAP_HEADER, &content);
    put_number(&content, 1, 4); /* channel 1, with no schema */
    put_string(&content, "topic");
    put_string(&content, "text");
    put_number(&content, 0, 4);
    put_record(records_of(&self), MCAP_CHANNEL, &content);
    return self;
}

static void end_chunk(draft *self) {
    if (!self->compression) return;
    uint8_t packed[4096] = {0};
    const buffer *plain = &self->chunk;
    size_t size = plain->size;
    if (!strcmp(self->compression, "zstd"))
        size = ZSTD_compress(packed, sizeof packed, plain->data, size, 1);
    else if (!strcmp(self->compression, "lz4"))
        size = LZ4F_compressFrame(packed, sizeof packed, plain->data, size, NULL);
    else
        memcpy(packed, plain->data, size);
    size += self->padding;
    buffer chunk = {0}, index = {0};
    put_number(&chunk, self->start, 8);
    put_number(&chunk, self->end, 8);
    buffer_append(&index, chunk.data, chunk.size);
    put_number(&chunk, plain->size, 8);
    put_number(&chunk, crc32_z(0, plain->data, plain->size), 4);
    put_string(&chunk, self->compression);
    put_number(&chunk, size, 8);
    buffer_append(&chunk, packed, size);
    self->last_chunk = self->file.size;
    put_record(&self->file, MCAP_CHUNK, &chunk);

    put_number(&index, self->last_chunk, 8);
    put_number(&index, self->file.size - self->last_chunk, 8);
    put_number(&index, 0, 4);
    put_number(&index, 0, 8);
    put_string(&index, self->compression);
    put_number(&index, size, 8);
    put_number(&index, plain->size, 8);
    put_record(&self->index, MCAP_CHUNK_INDEX, &index);
    buffer_free(&self->chunk);
    self->start = UINT64_MAX;
    self->end = 0;
}

/* "a1b2|c3|" is two chunks, with the bodies a, b and c at the times 1, 2 and 3. */
static draft write_messages(const char *compression, const char *script) {
    draft self = begin(compression);
    for (const char *at = script; *at; at++) {
        if (*at == '|') {
            end_chunk(&self);
            continue;
        }
        uint64_t time = (uint64_t)(at[1] - '0');
        buffer content = {0};
        put_number(&content, 1, 6);
        put_number(&content, time, 8);
        put_number(&content, time, 8);
        buffer_append(&content, at++, 1);
        put_record(records_of(&self), MCAP_MESSAGE, &content);
        self.start = MIN(self.start, time);
        self.end = MAX(self.end, time);
    }
    return self;
}

static buffer finish(draft *self, bool with_index) {
    buffer content = {0}, *file = &self->file;
    put_number(&content, crc32_z(0, file->data, file->size), 4);
    put_record(file, MCAP_DATA_END, &content);
    size_t summary = file->size;
    if (with_index) buffer_append(file, self->index.data, self->index.size);
    put_number(&content, file->size > summary ? summary : 0, 8);
    put_number(&content, 0, 8);
    put_number(&content, 0, 4);
    put_record(file, MCAP_FOOTER, &content);
    overwrite(file, file->size - 4, crc32_z(0, file->data + summary, file->size - 4 - summary), 4);
    buffer_append(file, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    buffer_free(&self->index);
    return *file;
}

static buffer file_of(const char *compression, bool with_index, const char *script) {
    draft self = write_messages(compression, script);
    return finish(&self, with_index);
}

typedef struct reading {
    int64_t from, until;
    size_t overlap;

    ncs_status status;
    char bodies[32];
    bool is_cut, has_bad_index, is_sorted;
} reading;

/* Reads up to two files. */
static reading read_files(const buffer *files, size_t count, reading got) {
    char names[2][32];
    const char *paths[] = {names[0], names[1]};
    int descriptors[2];
    for (size_t i = 0; i < count; i++) {
        descriptors[i] = memfd_create("mcap", 0);
        assert_int_equal(write(descriptors[i], files[i].data, files[i].size), files[i].size);
        snprintf(names[i], sizeof names[i], "/proc/self/fd/%d", descriptors[i]);
    }
    mcap_limits limits = MCAP_USUAL_LIMITS;
    if (got.overlap) limits.overlap = got.overlap;
    mcap_reader *reader = NULL;
    got.status = mcap_reader_open(paths, count, limits, NULL, NULL, &reader);
    if (!got.status) {
        got.is_cut = mcap_reader_file(reader, 0)->is_cut;
        got.has_bad_index = mcap_reader_file(reader, 0)->has_bad_index;
        got.status =
            mcap_reader_start(reader, got.from, got.until ? got.until : NEVER, &got.is_sorted);
    }
    mcap_message *message = NULL;
    while (!got.status && !(got.status = mcap_reader_next(reader, &message)) && message) {
        assert_string_equal(message->channel->topic, "topic");
        assert_int_equal(message->size, 1);
        assert_int_not_equal(*(const char *)message->body, 0);
        got.bodies[strlen(got.bodies)] = *(const char *)message->body;
    }
    mcap_reader_close(&reader);
    for (size_t i = 0; i < count; i++) close(descriptors[i]);
    return got;
}

/* Takes over the file. */
static reading expect_bodies(buffer file, reading how, const char *bodies) {
    reading got = read_files(&file, 1, how);
    assert_int_equal(got.status, NCS_OK);
    assert_string_equal(got.bodies, bodies);
    buffer_free(&file);
    return got;
}

/* Takes over the file, which must give `bodies` and then fail at `offset`. */
static void expect_error(buffer file, const char *bodies, size_t offset, const char *cause) {
    reading got = read_files(&file, 1, (reading){0});
    char place[32];
    snprintf(place, sizeof place, "byte %zu ", offset);
    assert_true(got.status == NCS_INVALID || got.status == NCS_TOO_LARGE);
    if (!strstr(ncs_last_error(), place) || !strstr(ncs_last_error(), cause))
        fail_msg("expected \"%s\" and \"%s\" in: %s", place, cause, ncs_last_error());
    assert_string_equal(got.bodies, bodies);
    buffer_free(&file);
}

static void overlapping_chunks_are_merged_and_ties_keep_their_order(void **state) {
    (void)state;
    /* The channel is defined in the chunk that is due last. */
    const char *script = "f5h7e4|a1g5c3|d3b2i9|";
    expect_bodies(file_of(NULL, false, script), (reading){0}, "abcdefghi");
    for (size_t i = 0; i < 2 * COUNT_OF(compressions); i++) {
        expect_bodies(file_of(compressions[i / 2], i % 2, script), (reading){0}, "abcdefghi");
        expect_bodies(file_of(compressions[i / 2], i % 2, script), (reading){3, .until = 7},
                      "cdefg");
    }
}

static void chunks_that_overlap_beyond_the_limit_come_as_written(void **state) {
    (void)state;
    const reading tight = {.overlap = 150};
    assert_false(expect_bodies(file_of("", true, "a2b8|c1d9|"), tight, "abcd").is_sorted);
    assert_true(expect_bodies(file_of("", true, "c5d6|a1b2|"), tight, "abcd").is_sorted);
}

static void files_are_merged_whatever_their_order(void **state) {
    (void)state;
    buffer files[] = {file_of("zstd", true, "c2e4|"), file_of("lz4", false, "a1b2|d3|")};
    assert_string_equal(read_files(files, 2, (reading){0}).bodies, "abcde");
    buffer_free(&files[0]);
    buffer_free(&files[1]);
}

static void the_index_spares_the_chunks_outside_the_window(void **state) {
    (void)state;
    draft self = write_messages("zstd", "a1|b2|c3|");
    memset(self.file.data + self.last_chunk, 0xff, self.file.size - self.last_chunk);
    expect_bodies(finish(&self, true), (reading){2, .until = 3}, "b");
}

static void padding_after_a_compressed_frame_is_ignored(void **state) {
    (void)state;
    draft self = write_messages("zstd", "a1b2");
    self.padding = 20;
    end_chunk(&self);
    expect_bodies(finish(&self, true), (reading){0}, "ab");
}

static void a_damaged_index_is_done_without(void **state) {
    (void)state;
    buffer file = file_of("zstd", true, "a1|b2|");
    file.data[file.size - 40] ^= 1;
    assert_true(expect_bodies(file, (reading){0}, "ab").has_bad_index);
}

/* With `zeros`, that many stand in for the rest. */
static void cut_everywhere(const char *compression, size_t zeros) {
    draft self = write_messages(compression, "a1b2|c3d4|e5f6|");
    size_t data_end = self.file.size, before = 0, steps = 0;
    buffer whole = finish(&self, true);
    for (size_t size = 0; size < whole.size; size++) {
        buffer cut = {0};
        buffer_append(&cut, whole.data, size);
        for (size_t i = 0; i < zeros; i++) put_number(&cut, 0, 1);
        reading got = read_files(&cut, 1, (reading){0});
        if (got.status) fail_msg("cut at %zu: %s", size, ncs_last_error());
        size_t count = strlen(got.bodies);
        assert_true(got.is_cut);
        assert_memory_equal(got.bodies, "abcdef", count);
        assert_in_range(count, size < data_end ? before : 6, 6);
        steps += count > before;
        before = count;
        buffer_free(&cut);
    }
    /* Without compression, each message is there as soon as its last byte is. */
    assert_in_range(steps, compression && *compression ? 3 : 6, 6);
    buffer_free(&whole);
}

static void a_cut_at_any_offset_gives_the_messages_before_it(void **state) {
    (void)state;
    for (size_t zeros = 0; zeros <= 600; zeros += 600) {
        cut_everywhere(NULL, zeros);
        for (size_t i = 0; i < COUNT_OF(compressions); i++) cut_everywhere(compressions[i], zeros);
    }
}

static void damage_is_an_error_once_the_messages_before_it_are_read(void **state) {
    (void)state;
    const struct {
        size_t at, size;
        uint64_t value;
        const char *cause;
    } cases[] = {
        {0, 1, 0, "opcode"},
        {AT_LENGTH, 8, 20, "do not fit its length"},
        {AT_CRC, 4, 1, "CRC does not match"},
        {AT_SIZE, 8, 5, "more than the size that it declares"},
        {AT_SIZE, 8, 5000, "less than the size that it declares"},
        {AT_SIZE, 8, UINT64_C(1) << 40, "the limit is 320"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t j = 0; j < 2 * COUNT_OF(compressions); j++) {
            draft self = write_messages(compressions[j / 2], "a1b2|c3|");
            overwrite(&self.file, self.last_chunk + cases[i].at, cases[i].value, cases[i].size);
            expect_error(finish(&self, j % 2), "ab", self.last_chunk, cases[i].cause);
        }
    }
}

static void a_damaged_length_does_not_pass_for_a_cut(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        draft self = write_messages("zstd", "a1|b2|");
        overwrite(&self.file, self.last_chunk + AT_LENGTH, i ? UINT64_C(1) << 50 : 5000, 8);
        buffer_free(&self.index);
        expect_error(self.file, "a", self.last_chunk, i ? "too large" : "past the end");
    }
}

static void messages_outside_chunks_are_checked_by_the_crc_of_the_data(void **state) {
    (void)state;
    draft self = write_messages(NULL, "a1b2");
    size_t data_end = self.file.size;
    buffer file = finish(&self, false);
    file.data[data_end - 1] = 'x';
    expect_error(file, "", data_end, "CRC does not match");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_chunks_are_merged_and_ties_keep_their_order),
        cmocka_unit_test(chunks_that_overlap_beyond_the_limit_come_as_written),
        cmocka_unit_test(files_are_merged_whatever_their_order),
        cmocka_unit_test(the_index_spares_the_chunks_outside_the_window),
        cmocka_unit_test(padding_after_a_compressed_frame_is_ignored),
        cmocka_unit_test(a_damaged_index_is_done_without),
        cmocka_unit_test(a_cut_at_any_offset_gives_the_messages_before_it),
        cmocka_unit_test(damage_is_an_error_once_the_messages_before_it_are_read),
        cmocka_unit_test(a_damaged_length_does_not_pass_for_a_cut),
        cmocka_unit_test(messages_outside_chunks_are_checked_by_the_crc_of_the_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
