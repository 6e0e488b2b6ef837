/* The examples of docs/reference/quality-of-service.md, read from the page and run against a
 * service. */
#include "tests/system/cli.h"
#include "tests/system/scene.h"
#include "tests/system/text_file.h"

#include <stdio.h>
#include <stdlib.h>

#define PAGE "docs/reference/quality-of-service.md"

enum { MAX_EXAMPLES = 32, MAX_WORDS = 8 };

/* The cells of a row. Each holds items in backticks. */
typedef struct example {
    const char *channel;
    char *settings, *published, *handled, *lost;
} example;

/* Cuts the next item off a cell; NULL after the last. */
static char *next_item(char **cell) {
    strsep(cell, "`");
    return strsep(cell, "`");
}

static const char *join_items(site *s, char *cell, const char *separator) {
    const char *text = "";
    for (const char *item = NULL; (item = next_item(&cell));)
        text = site_format(s, "%s%s%s", text, *text ? separator : "", item);
    return text;
}

/* Reads the rows of every table with that heading, and configures a channel for each. */
static size_t read_examples(site *s, const char *heading, example *examples) {
    size_t count = 0;
    for (char *rest = text_file_read(s, PAGE, NULL); rest && (rest = strstr(rest, heading));) {
        strsep(&rest, "\n");
        strsep(&rest, "\n");
        for (char *row = NULL; (row = strsep(&rest, "\n")) && *row++ == '|'; count++) {
            require(count < MAX_EXAMPLES);
            example *each = &examples[count];
            each->channel = site_format(s, "example%zu", count + 1);
            each->settings = strsep(&row, "|");
            each->published = strsep(&row, "|");
            each->handled = strsep(&row, "|");
            each->lost = strsep(&row, "|");
            site_configure(s, each->channel, join_items(s, each->settings, "\n"));
        }
    }
    return count;
}

/* An item is an event's name, then any KEY=VALUE of its header. */
static void publish_item(ncs_supplier *supplier, char *item) {
    ncs_property header[MAX_WORDS];
    ncs_publish_options options = {
        .size = sizeof options, .name = strsep(&item, " "), .header = header};
    for (char *value = NULL; (value = strsep(&item, " "));) {
        require(options.header_count < MAX_WORDS);
        const char *key = strsep(&value, "=");
        require(value);
        header[options.header_count++] =
            strcmp(key, NCS_HEADER_PRIORITY) == 0
                ? (ncs_property){key, NCS_INTEGER, {.integer = strtol(value, NULL, 10)}}
                : (ncs_property){key, NCS_STRING, {.string = value}};
    }
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    assert_ok(ncs_publish(supplier, &sample.base, &options));
}

static void publish_while_suspended(ncs_client *client, ncs_consumer *consumer, example *row) {
    assert_ok(ncs_consumer_suspend(consumer));
    assert_ok(ncs_consumer_ready(consumer));
    ncs_supplier *supplier = open_supplier(client, row->channel, NULL, NULL);
    for (char *item = NULL; (item = next_item(&row->published));) publish_item(supplier, item);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static const char *losses_told(site *s, recorder *r) {
    const char *text = "";
    for (ncs_loss_reason reason = NCS_LOSS_GAP; reason <= NCS_LOSS_PURGED; reason++) {
        if (!recorder_losses(r, reason)) continue;
        text = site_format(s, "%s%s%s %zu", text, *text ? " " : "", ncs_loss_reason_name(reason),
                           (size_t)recorder_lost(r, reason));
    }
    return text;
}

static const char *names_handled(site *s, recorder *r) {
    const char *text = "";
    for (size_t i = 0; i < recorder_count(r); i++) {
        recorded_event event = recorder_event(r, i);
        text = site_format(s, "%s%s%s", text, i ? " " : "", event.name);
    }
    return text;
}

static void the_examples_handle_and_lose_what_the_page_says(site *s) {
    example rows[MAX_EXAMPLES];
    size_t count = read_examples(s, "| Settings | Published | Handled | Lost |", rows);
    assert_true(count >= 12);
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    for (example *row = rows; row < rows + count; row++) {
        recorder *seen = recorder_new(s);
        ncs_consumer *consumer = open_consumer(client, row->channel, NULL, seen);
        assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
        publish_while_suspended(client, consumer, row);
        const char *lost = join_items(s, row->lost, " ");
        WAIT_UNTIL(strcmp(losses_told(s, seen), lost) == 0);
        assert_ok(ncs_consumer_resume(consumer));
        drain_consumer(consumer);
        assert_string_equal(names_handled(s, seen), join_items(s, row->handled, " "));
        assert_string_equal(losses_told(s, seen), lost);
    }
}

enum { CALLS_SIZE = 256 };

/* Appends the events' names to the text at `user`, and a semicolon. */
static void note_call(const ncs_event *const *events, size_t count, void *user) {
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(user);
        snprintf((char *)user + used, CALLS_SIZE - used, "%s%c", ncs_event_name(events[i]),
                 i + 1 < count ? ' ' : ';');
    }
}

static void the_examples_of_batches_make_the_calls_that_the_page_says(site *s) {
    example rows[MAX_EXAMPLES];
    size_t count = read_examples(s, "| Settings | Published | Calls of a batch handler |", rows);
    assert_true(count >= 2);
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    for (example *row = rows; row < rows + count; row++) {
        char *calls = site_alloc(s, CALLS_SIZE);
        ncs_consumer *consumer = open_consumer(client, row->channel, NULL, recorder_new(s));
        assert_ok(ncs_subscribe_batch(consumer, SAMPLE, note_call, calls, NULL));
        publish_while_suspended(client, consumer, row);
        assert_ok(ncs_consumer_resume(consumer));
        drain_consumer(consumer);
        assert_string_equal(calls, site_format(s, "%s;", join_items(s, row->handled, ";")));
    }
}

static void run_next_command(site *s, char **block) {
    char *line = strsep(block, "\n");
    require(line && strncmp(line, "ncs ", 4) == 0);
    const char *words[MAX_WORDS + 1] = {0};
    for (size_t i = 0; i < MAX_WORDS && line && *line != ' '; i++) words[i] = strsep(&line, " ");
    check_exit(process_run(s, NULL, words), 0, __FILE__, __LINE__);
}

static void the_operator_s_commands_do_what_the_page_says(site *s) {
    scene c = scene_start(s, "");
    char *block = strstr(text_file_read(s, PAGE, NULL), "```sh\n");
    require(block);
    strsep(&block, "\n");

    run_next_command(s, &block);
    send_samples(c.supplier, 1, 3);
    run_next_command(s, &block);
    send_samples(c.supplier, 4, 5);
    assert_int_equal(report_integer(scene_info(&c), "pending"), 2);
    run_next_command(s, &block);
    assert_lost(&c, "purged 3");
    assert_handled(&c, "4-5");
    run_next_command(s, &block);
    WAIT_UNTIL(recorder_states(c.seen, NCS_STATE_CLOSED) == 1);
    assert_null(scene_info(&c));
    assert_string_equal(strsep(&block, "\n"), "```");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(the_examples_handle_and_lose_what_the_page_says),
        EVERY_SITE_TEST(the_examples_of_batches_make_the_calls_that_the_page_says),
        SITE_TEST(the_operator_s_commands_do_what_the_page_says),
    };
    return RUN_TESTS(tests);
}
