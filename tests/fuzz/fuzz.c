/* What the fuzz targets share. */
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

void fuzz_abort(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: not true: %s\nthe last error: %s\n", file, line, condition,
            ncs_last_error());
    abort();
}

void require_inert(const char *text) {
    require(*text && text_is_utf8(text, strlen(text)));
    for (; *text; text++) require((uint8_t)*text >= ' ' && *text != 0x7f);
}

bool refused(ncs_status status) {
    require(status != NCS_NO_MEMORY);
    if (status) require_inert(ncs_last_error());
    return status != NCS_OK;
}

buffer read_whole_file(const char *path) {
    FILE *file = fopen(path, "r");
    require(file);
    buffer all = {0};
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        buffer_append(&all, block, size);
    fclose(file);
    require(!all.failed);
    return all;
}

static int remove_item(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

static char scratch[] = "/tmp/ncs-fuzz-XXXXXX", scratch_item[PATH_MAX];

static void remove_scratch(void) {
    nftw(scratch, remove_item, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name) {
    if (!*scratch_item) require(mkdtemp(scratch) && !atexit(remove_scratch));
    snprintf(scratch_item, sizeof scratch_item, "%s/%s", scratch, name);
    return scratch_item;
}

void scratch_write(const char *name, const void *data, size_t size) {
    /* On ext4, replacing a file's content waits for the disk, and making a file does not. */
    remove(scratch_path(name));
    for (char *slash = scratch_item + strlen(scratch); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        require(!mkdir(scratch_item, 0700) || errno == EEXIST);
        *slash = '/';
    }
    FILE *file = fopen(scratch_item, "w");
    require(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

const ncs_type *specimen_type(void) {
    static ncs_type *type;
    if (type) return type;
    buffer set = read_whole_file(FUZZ_SPECIMEN);
    require(!ncs_type_from_descriptor_set(set.data, set.size, "fuzz.Specimen", &type));
    buffer_free(&set);
    return type;
}

uint8_t *copy_exactly(const void *data, size_t size) {
    if (!size) return NULL;
    uint8_t *copy = malloc(size);
    require(copy);
    return memcpy(copy, data, size);
}

bool json_reads_back(const ncs_type *type, const char *printed) {
    void *body = NULL;
    size_t size = 0;
    char *again = NULL;
    require_inert(printed);
    if (refused(ncs_body_from_json(type, printed, strlen(printed), &body, &size))) return false;
    require(!ncs_body_to_json(type, body, size, &again));
    if (strcmp(printed, again) != 0) {
        /* Map keys that were not UTF-8 come back in another order. */
        json_t *one = json_loads(printed, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        json_t *other = json_loads(again, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        require(strstr(printed, "\xef\xbf\xbd") && json_equal(one, other));
        json_decref(one);
        json_decref(other);
    }
    ncs_free(again);
    ncs_free(body);
    return true;
}
