/* What the tests of an event's outcome share. */
#include "tests/system/outcomes.h"

#include <stdlib.h>

void channel_start(site *s, const char *yaml, const char *const *flags) {
    site_configure(s, "c", yaml);
    if (s->local) {
        site_start(s);
    } else {
        site_start_naming(s, NULL);
        site_start_service(s, flags);
    }
}

void channel_send(site *s, int64_t first, int64_t last) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, first, last);
    assert_ok(ncs_supplier_close(&supplier));
}

int64_t channel_count(site *s, const char *key) {
    return report_integer(site_info(s, "c"), key);
}

int64_t channel_discards(site *s, const char *reason) {
    return report_integer(json_object_get(site_info(s, "c"), "discards"), reason);
}

json_t *channel_group(site *s) {
    return report_find(json_object_get(site_info(s, "c"), "groups"), "name", "g");
}

json_t *channel_lost(site *s, const char *name) {
    return report_find(json_object_get(site_info(s, "c"), "lost_consumers"), "name", name);
}

void outlast_grace(site *s) {
    process_kill(start_sub(s, "witness"));
    WAIT_UNTIL(report_length(site_info(s, "witness"), "consumers") == 0);
}

/* What a reader has written */

/* A line that is still being written is left out. */
static char *whole_lines(site *s, const char *text) {
    const char *end = strrchr(text, '\n');
    return site_format(s, "%.*s", end ? (int)(end - text + 1) : 0, text);
}

static long number_at(const json_t *events, size_t index) {
    const json_t *body = json_object_get(json_array_get(events, index), "body");
    return strtol(report_text(body, "number"), NULL, 10);
}

const char *printed_numbers(site *s, process *reader) {
    const json_t *events = json_lines(s, whole_lines(s, process_out(reader)));
    const char *text = "";
    for (size_t i = 0, count = json_array_size(events); i < count;) {
        long first = number_at(events, i++), last = first;
        for (; i < count && number_at(events, i) == last + 1; i++) last++;
        text = site_format(s, "%s%s%ld", text, *text ? " " : "", first);
        if (last > first) text = site_format(s, "%s-%ld", text, last);
    }
    return text;
}

int64_t printed_count(process *reader) {
    return (int64_t)count_text(process_out(reader), "\n");
}

void check_printed(site *s, process *reader, const char *numbers, const char *file, int line) {
    int64_t deadline = now_ms() + PATIENCE_MS;
    for (const char *got; strcmp(got = printed_numbers(s, reader), numbers) != 0;)
        wait_step(deadline, site_format(s, "it prints \"%s\", not \"%s\"", numbers, got), file,
                  line);
}

int64_t told_count(site *s, process *reader, const char *ending) {
    int64_t sum = 0;
    char *rest = whole_lines(s, process_err(reader));
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *warning = strstr(line, "warning: ");
        if (warning && strstr(warning, ending))
            sum += strtol(warning + strlen("warning: "), NULL, 10);
    }
    return sum;
}
