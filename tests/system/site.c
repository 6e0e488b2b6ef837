/* A site's life: its folder, what it owns, and the teardown. Its daemons are in daemons.c. */
#include "tests/system/site.h"

#include "tests/system/recorder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A test that hangs is ended by SIGALRM, and its processes die with it. */
enum { TEST_LIMIT_SECONDS = 180 };

struct site_item {
    site_item *next;
    site_stage stage;
    bool (*action)(void *);
    void *object;
};

void site_defer(site *s, site_stage stage, bool (*action)(void *), void *object) {
    site_item *item = malloc(sizeof *item);
    require(item);
    *item = (site_item){s->items, stage, action, object};
    s->items = item;
}

static bool free_memory(void *memory) {
    free(memory);
    return true;
}

void *site_alloc(site *s, size_t size) {
    void *memory = calloc(1, size);
    require(memory);
    site_defer(s, STAGE_MEMORY, free_memory, memory);
    return memory;
}

char *site_format(site *s, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    require(length >= 0);
    site_defer(s, STAGE_MEMORY, free_memory, text);
    return text;
}

const char *site_write_bytes(site *s, const char *name, const void *bytes, size_t size) {
    char *path = site_format(s, "%s/%s", s->folder, name);
    for (char *slash = path + strlen(s->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        require(mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
    }
    FILE *file = fopen(path, "wbe");
    require(file);
    size_t written = fwrite(bytes, 1, size, file);
    require(fclose(file) == 0 && written == size);
    return path;
}

const char *site_write(site *s, const char *name, const char *text) {
    return site_write_bytes(s, name, text, strlen(text));
}

void site_configure(site *s, const char *channel, const char *yaml) {
    site_write(s, site_format(s, "cdb/channels/%s.yaml", channel), yaml);
}

static bool interrupt_client(void *slot) {
    ncs_client *client = *(ncs_client **)slot;
    if (client) ncs_client_interrupt(client);
    return true;
}

/* The result is not judged: many tests end in an outage, or with events held back. */
static bool close_client(void *slot) {
    (void)ncs_client_close(slot);
    return true;
}

ncs_client **site_client_slot(site *s) {
    ncs_client **slot = site_alloc(s, sizeof(ncs_client *));
    site_defer(s, STAGE_UNBLOCK, interrupt_client, slot);
    site_defer(s, STAGE_CLIENTS, close_client, slot);
    return slot;
}

ncs_client *site_client(site *s, const ncs_client_options *options) {
    ncs_client_options chosen = options ? *options : recorder_client_options(recorder_new(s));
    ncs_client **slot = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, &chosen, slot));
    return *slot;
}

void select_tests(void) {
    const char *pattern = getenv("NCS_TEST");
    if (pattern && *pattern) cmocka_set_test_filter(pattern);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

int site_setup(void **state) {
    site *s = *state;
    alarm(TEST_LIMIT_SECONDS);
    const char *temporary = getenv("TMPDIR");
    s->folder = mkdtemp(site_format(s, "%s/ncs-test-XXXXXX", temporary ? temporary : "/tmp"));
    require(s->folder);
    s->cdb = site_format(s, "%s/cdb", s->folder);
    s->data = site_format(s, "%s/data", s->folder);
    require(mkdir(s->cdb, 0700) == 0 && mkdir(s->data, 0700) == 0);
    s->naming_endpoint = s->local ? site_format(s, "local:%s", s->cdb) : site_reserve_endpoint(s);
    setenv("NCS_NAMING", s->naming_endpoint, 1);
    setenv("NCS_BROWSER_LISTEN", "127.0.0.1:0", 1);
    setenv("HOME", s->folder, 1);
    setenv("XDG_STATE_HOME", site_format(s, "%s/state", s->folder), 1);
    unsetenv("NCS_CDB");
    unsetenv("NCS_KEY");
    unsetenv("NCS_SERVER_KEY");
    const char *transport = getenv("NCS_TEST_TRANSPORT");
    setenv("NCS_TRANSPORT", transport ? transport : "auto", 1);
    return 0;
}

/* cmocka does not tell a teardown how its test went, but a failure jumps out of this function. */
void site_run_test(void **state) {
    site *s = *state;
    s->test(s);
    s->passed = true;
}

static bool run_stage(site *s, site_stage stage) {
    bool clean = true;
    for (site_item *item = s->items; item; item = item->next) {
        if (item->stage == stage && !item->action(item->object)) clean = false;
    }
    return clean;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int site_teardown(void **state) {
    site *s = *state;
    bool clean = true;
    for (site_stage stage = STAGE_UNBLOCK; stage < STAGE_REPORT; stage++) {
        if (!run_stage(s, stage)) clean = false;
    }
    if (!clean || !s->passed) run_stage(s, STAGE_REPORT);
    nftw(s->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    run_stage(s, STAGE_MEMORY);
    while (s->items) {
        site_item *item = s->items;
        s->items = item->next;
        free(item);
    }
    alarm(0);
    return clean ? 0 : -1;
}
