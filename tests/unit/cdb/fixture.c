/* A configuration tree in a temporary folder, and what came of loading it. */
#include "tests/unit/cdb/fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int fixture_setup(void **state) {
    fixture *f = calloc(1, sizeof *f);
    if (!f) return -1;
    *state = f;
    const char *temporary = getenv("TMPDIR");
    snprintf(f->folder, sizeof f->folder, "%s/cdb-XXXXXX", temporary ? temporary : "/tmp");
    return mkdtemp(f->folder) ? 0 : -1;
}

static int remove_below(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

void wipe(fixture *f) {
    assert_int_equal(nftw(f->folder, remove_below, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int fixture_teardown(void **state) {
    fixture *f = *state;
    wipe(f);
    int result = remove(f->folder);
    cdb_free(&f->tree);
    buffer_free(&f->problems);
    free(f);
    return result;
}

const char *fixture_path(fixture *f, const char *name) {
    snprintf(f->path, sizeof f->path, "%s/%s", f->folder, name);
    for (char *slash = f->path + strlen(f->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(f->path, 0700);
        *slash = '/';
    }
    return f->path;
}

void put_bytes(fixture *f, const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(fixture_path(f, name), "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void put(fixture *f, const char *name, const char *text) {
    put_bytes(f, name, text, strlen(text));
}

static void note_problem(const char *message, void *user) {
    fixture *f = user;
    buffer_printf(&f->problems, "%s\n", message + strlen(f->folder) + 1);
    f->problem_count++;
}

ncs_status load(fixture *f) {
    cdb_free(&f->tree);
    buffer_free(&f->problems);
    f->problem_count = 0;
    ncs_status status = cdb_load(f->folder, note_problem, f, &f->tree);
    buffer_append(&f->problems, "", 1);
    assert_false(f->problems.failed);
    return status;
}

void assert_loads(fixture *f) {
    if (load(f)) fail_msg("the tree was refused:\n%s", (const char *)f->problems.data);
    assert_int_equal(f->problem_count, 0);
}

void assert_problem(fixture *f, const char *text) {
    if (load(f) != NCS_INVALID || !strstr((const char *)f->problems.data, text))
        fail_msg("wanted the problem\n%s\nbut got\n%s", text, (const char *)f->problems.data);
    assert_null(f->tree);
}
