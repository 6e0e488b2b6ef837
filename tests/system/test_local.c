/* What only local channels do. What they share with a service's is in each EVERY_SITE_TEST. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/persistence.h"

enum { KIB = 1024 };

static ncs_client **open_on(site *s, const char *endpoint, recorder *log) {
    ncs_client_options options = recorder_client_options(log ? log : recorder_new(s));
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(endpoint, &options, client));
    return client;
}

static ncs_status try_supplier(ncs_client *client, const char *channel) {
    ncs_supplier *supplier = NULL;
    return ncs_supplier_open(client, channel, NULL, &supplier);
}

/* Those whose target, such as "socket:[12]", starts with `prefix`. */
static size_t count_descriptors(const char *prefix) {
    DIR *folder = opendir("/proc/self/fd");
    require(folder);
    size_t count = 0;
    for (struct dirent *each; (each = readdir(folder));) {
        char target[64] = "";
        if (readlinkat(dirfd(folder), each->d_name, target, sizeof target - 1) > 0)
            count += strncmp(target, prefix, strlen(prefix)) == 0;
    }
    closedir(folder);
    return count;
}

/* libzmq names its threads, and the library's own keep the program's name. */
static size_t count_threads(site *s, const char *prefix) {
    DIR *folder = opendir("/proc/self/task");
    require(folder);
    size_t count = 0;
    for (struct dirent *each; (each = readdir(folder));) {
        char name[32] = "";
        FILE *file = fopen(site_format(s, "/proc/self/task/%s/comm", each->d_name), "re");
        if (!file) continue;
        if (*each->d_name != '.' && fgets(name, sizeof name, file))
            count += strncmp(name, prefix, strlen(prefix)) == 0;
        fclose(file);
    }
    closedir(folder);
    return count;
}

static void channels_last_until_the_last_client_closes(site *s) {
    ncs_client **first = open_on(s, "local:", NULL), **second = open_on(s, "local:", NULL);
    send_samples(open_supplier(*first, "fridge", NULL, NULL), 1, 3);
    assert_ok(ncs_client_close(first));
    char *text = NULL;
    assert_ok(ncs_admin_info(*second, "fridge", &text));
    json_t *info = site_parse(s, text);
    ncs_free(text);
    assert_int_equal(report_integer(info, "accepted"), 3);

    assert_ok(ncs_client_close(second));
    assert_fails(ncs_admin_info(*open_on(s, "local:", NULL), "fridge", &text), NCS_NOT_FOUND,
                 "fridge");
}

static void no_socket_is_opened_and_nothing_is_left_after_closing(site *s) {
    /* A sanitizer starts a thread of its own with the program's first. */
    assert_ok(ncs_client_close(open_on(s, "local:", NULL)));
    size_t descriptors = count_descriptors(""), sockets = count_descriptors("socket:");
    size_t threads = count_threads(s, "");

    ncs_client **client = open_on(s, "local:", NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(*client, "fridge", NULL, seen);
    send_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 3);
    drain_consumer(consumer);
    assert_samples(seen, 1, 3);
    assert_int_equal(count_descriptors("socket:"), sockets);
    assert_int_equal(count_threads(s, "ZMQ"), 0);

    assert_ok(ncs_client_close(client));
    assert_int_equal(count_descriptors(""), descriptors);
    WAIT_UNTIL(count_threads(s, "") <= threads);
}

static void a_local_and_a_remote_channel_of_one_name_are_apart(site *s) {
    site_start(s);
    ncs_client *near = *open_on(s, "local:", NULL), *far = site_client(s, NULL);
    recorder *seen_near = recorder_new(s), *seen_far = recorder_new(s);
    ncs_consumer *near_consumer = open_listener(near, "fridge", NULL, seen_near);
    ncs_consumer *far_consumer = open_listener(far, "fridge", NULL, seen_far);
    send_samples(open_supplier(near, "fridge", NULL, NULL), 1, 3);
    send_samples(open_supplier(far, "fridge", NULL, NULL), 4, 9);
    drain_consumer(near_consumer);
    drain_consumer(far_consumer);
    assert_samples(seen_near, 1, 3);
    assert_samples(seen_far, 4, 9);
}

static void the_names_show_one_service_whatever_the_tree_assigns(site *s) {
    site_write(s, "cdb/services.yaml", "Default: elsewhere\n");
    site_start(s);
    open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    json_t *names = site_names(s), *entry = report_find(names, "id", "fridge");
    assert_int_equal(json_array_size(names), 2);
    assert_string_equal(report_text(entry, "service"), "local");
    assert_string_equal(report_text(entry, "endpoint"), "local:");
    const char *created = report_text(site_info(s, "fridge"), "created");
    assert_non_null(report_find(names, "id", site_format(s, "fridge-%s", created)));
}

static int64_t pending_on_fridge(site *s, ncs_client *client) {
    char *text = NULL;
    assert_ok(ncs_admin_info(client, "fridge", &text));
    json_t *info = site_parse(s, text);
    ncs_free(text);
    return report_integer(info, "pending");
}

static void a_durable_place_lasts_until_the_last_client_closes(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    for (int round = 0; round < 2; round++) {
        ncs_client **keeper = open_on(s, s->naming_endpoint, NULL);
        fridge_enrol(s, *keeper, "logger");
        assert_int_equal(pending_on_fridge(s, *keeper), 0);
        send_samples(open_supplier(*keeper, "fridge", NULL, NULL), 1, 5);
        assert_int_equal(pending_on_fridge(s, *keeper), 5);
        assert_ok(ncs_client_close(keeper));
    }
}

static void a_durable_pattern_is_owed_channels_that_are_created_while_it_is_away(site *s) {
    site_configure(s, "ANT_1", PERSISTENT_EVENTS);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = {.size = sizeof options, .durable = "archiver"};
    for (int round = 0; round < 2; round++) {
        ncs_consumer *consumer = NULL;
        assert_ok(ncs_consumer_open(client, "ANT_*", &options, &consumer));
        assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
        assert_ok(ncs_consumer_ready(consumer));
        drain_consumer(consumer);
        assert_ok(ncs_consumer_close(&consumer));
        if (!round) send_samples(open_supplier(client, "ANT_1", NULL, NULL), 1, 5);
    }
    assert_samples(seen, 1, 5);
}

static void a_group_keeps_its_place_with_no_worker(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = {.size = sizeof options, .group = "crew"};
    for (int round = 0; round < 2; round++) {
        ncs_consumer *worker = NULL;
        assert_ok(ncs_consumer_open(client, "fridge", &options, &worker));
        assert_ok(ncs_subscribe(worker, SAMPLE, record_event, seen, NULL));
        assert_ok(ncs_consumer_ready(worker));
        WAIT_UNTIL(pending_on_fridge(s, client) == 0);
        assert_ok(ncs_consumer_close(&worker));
        if (!round) send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);
    }
    assert_samples(seen, 1, 5);
}

static void a_full_store_holds_its_suppliers_back_and_loses_nothing(site *s) {
    enum { EVENTS = 100 };
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    ncs_client_options options = {.size = sizeof options, .local_memory = (size_t)256 * KIB};
    ncs_client *client = site_client(s, &options);
    fridge_enrol(s, client, "logger");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int i = 1; i <= EVENTS; i++) assert_ok(publish_sample(supplier, 0, i, (size_t)10 * KIB));
    WAIT_UNTIL(ncs_flush(supplier, 10) == NCS_FULL && strstr(ncs_last_error(), "stored events"));
    assert_contains(ncs_last_error(), "\"logger\"");
    assert_contains(ncs_last_error(), "local_memory");

    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = fridge_resume(client, "logger", seen);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 1, EVENTS);
}

static void errors_give_no_advice_that_needs_a_daemon(site *s) {
    ncs_client *client = *open_on(s, "local:", NULL);
    assert_fails(ncs_admin_purge(client, "fridge", NULL), NCS_NOT_FOUND, "in this process");
    for (int i = 0; i < 2; i++) open_listener(client, "mount", "twin", recorder_new(s));
    assert_fails(ncs_admin_kick(client, "mount", "twin"), NCS_CONFLICT, "that its info shows");
}

static void later_clients_share_the_tree_and_may_not_name_another(site *s) {
    site_configure(s, "fridge", "MaxSuppliers: 1\n");
    site_write(s, "other/channels/fridge.yaml", "MaxSuppliers: 2\n");
    const char *other = site_format(s, "local:%s/other", s->folder);
    ncs_client **first = open_on(s, s->naming_endpoint, NULL), **plain = open_on(s, "local:", NULL);
    ncs_client **respelt = open_on(s, site_format(s, "%s/../cdb/", s->naming_endpoint), NULL);
    assert_ok(try_supplier(*plain, "fridge"));
    assert_fails(try_supplier(*respelt, "fridge"), NCS_LIMIT, "MaxSuppliers");
    assert_fails(ncs_client_open(other, NULL, site_client_slot(s)), NCS_CONFLICT,
                 "already use the tree at");

    assert_ok(ncs_client_close(first));
    assert_ok(ncs_client_close(plain));
    assert_ok(ncs_client_close(respelt));
    ncs_client *afresh = *open_on(s, other, NULL);
    assert_ok(try_supplier(afresh, "fridge"));
    assert_ok(try_supplier(afresh, "fridge"));
}

static void a_tree_named_late_applies_unless_it_would_reorder_a_live_channel(site *s) {
    ncs_client *early = *open_on(s, "local:", NULL);
    assert_ok(try_supplier(early, "fridge"));
    site_configure(s, "fridge", "OrderPolicy: PriorityOrder\n");
    assert_fails(ncs_client_open(s->naming_endpoint, NULL, site_client_slot(s)), NCS_CONFLICT,
                 "OrderPolicy of channel \"fridge\"");
    site_configure(s, "fridge", "MaxSuppliers: 1\n");
    open_on(s, s->naming_endpoint, NULL);
    assert_fails(try_supplier(early, "fridge"), NCS_LIMIT, "MaxSuppliers");
}

static void a_bad_tree_is_refused_and_leaves_no_trace(site *s) {
    ncs_client **client = site_client_slot(s);
    assert_fails(ncs_client_open(site_format(s, "local:%s/absent", s->folder), NULL, client),
                 NCS_INVALID, "absent: No such file");
    site_configure(s, "fridge", "MaxSupliers: 1\n");
    assert_fails(ncs_client_open(s->naming_endpoint, NULL, client), NCS_INVALID, "fridge.yaml:1");
    site_configure(s, "fridge", "MaxSuppliers: 1\n");
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    assert_ok(try_supplier(*client, "fridge"));
    assert_fails(try_supplier(*client, "fridge"), NCS_LIMIT, "MaxSuppliers");
}

static void the_first_client_sets_the_memory_budget(site *s) {
    ncs_client_options options = {.size = sizeof options, .local_memory = 256};
    assert_fails(ncs_client_open("local:", &options, site_client_slot(s)), NCS_INVALID, "64 KiB");
    options.local_memory = (size_t)256 * KIB;
    site_client(s, &options);
    site_client(s, &options);
    site_client(s, NULL);
    options.local_memory *= 2;
    assert_fails(ncs_client_open("local:", &options, site_client_slot(s)), NCS_CONFLICT,
                 "already have a budget of 256");
}

static void a_backlog_at_the_budget_holds_its_suppliers_back_and_loses_nothing(site *s) {
    enum { EVENTS = 100 };
    ncs_client_options options = {.size = sizeof options, .local_memory = (size_t)256 * KIB};
    ncs_client *client = site_client(s, &options);
    recorder *seen = recorder_new(s), *other = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "fridge", "gui", seen);
    assert_ok(ncs_consumer_suspend(consumer));
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int i = 1; i <= EVENTS; i++) assert_ok(publish_sample(supplier, 0, i, (size_t)10 * KIB));
    WAIT_UNTIL(ncs_flush(supplier, 10) == NCS_FULL);
    assert_contains(ncs_last_error(), "consumer \"gui\"");
    assert_contains(ncs_last_error(), "local_memory of 256");

    ncs_consumer *bystander = open_listener(client, "mount", NULL, other);
    send_samples(open_supplier(client, "mount", NULL, NULL), 1, 10);
    drain_consumer(bystander);
    assert_samples(other, 1, 10);

    assert_ok(ncs_consumer_resume(consumer));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 1, EVENTS);
}

static void the_engine_keeps_time_while_every_client_is_silent(site *s) {
    site_configure(s, "fridge", "MaximumBatchSize: 100\nPacingInterval: 50ms\n");
    ncs_client_options options = {.size = sizeof options, .idle_ms = 100 * PATIENCE_MS};
    ncs_client *client = site_client(s, &options);
    recorder *seen = recorder_new(s);
    open_listener(client, "fridge", NULL, seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    WAIT_UNTIL(recorder_count(seen) == 3);
    assert_samples(seen, 1, 3);
}

static void the_engine_logs_to_the_oldest_client_alone(site *s) {
    recorder *older = recorder_new(s), *younger = recorder_new(s);
    ncs_client **first = open_on(s, "local:", older), **second = open_on(s, "local:", younger);
    open_supplier(*second, "fridge", NULL, recorder_new(s));
    open_supplier(*second, "mount", NULL, recorder_new(s));
    assert_ok(ncs_admin_destroy(*second, "fridge"));
    WAIT_UNTIL(recorder_lines(older, "local service: channel \"fridge\" was destroyed") == 1);
    assert_ok(ncs_client_close(first));
    assert_ok(ncs_admin_destroy(*second, "mount"));
    WAIT_UNTIL(recorder_lines(younger, "local service: channel \"mount\" was destroyed") == 1);
    assert_int_equal(recorder_lines(younger, "local service:"), 1);
}

static ncs_status visit(void *channel) {
    ncs_status status = NCS_OK;
    for (int round = 0; round < 50 && !status; round++) {
        ncs_client *client = NULL;
        ncs_supplier *supplier = NULL;
        status = ncs_client_open("local:", NULL, &client);
        if (!status) status = ncs_supplier_open(client, channel, NULL, &supplier);
        if (!status) status = publish_sample(supplier, 0, round, 0);
        ncs_status closed = ncs_client_close(&client);
        if (!status) status = closed;
    }
    return status;
}

static void threads_can_start_and_end_the_channels_at_once(site *s) {
    enum { THREADS = 4 };
    task *visitors[THREADS];
    for (int i = 0; i < THREADS; i++) visitors[i] = task_start(s, visit, site_format(s, "fridge"));
    for (int i = 0; i < THREADS; i++) task_expect(visitors[i], NCS_OK);
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void the_commands_and_daemons_explain_that_they_cannot_use_it(site *s) {
    const char *reason = "cannot reach other processes";
    assert_refused(s, 2, reason, "ls");
    assert_refused(s, 2, reason, "sub", "fridge");
    assert_refused(s, 2, reason, "pub", "fridge", "Ping", "{}");
    assert_refused(s, 2, reason, "info", "fridge", "--naming", "local:");
    assert_refused(s, 2, reason, "up");
    outcome service = process_run(s, NULL, ARGS("ncservice", "--data", s->data));
    assert_int_equal(service.status, 2);
    assert_contains(service.err, reason);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOCAL_TEST(channels_last_until_the_last_client_closes),
        LOCAL_TEST(no_socket_is_opened_and_nothing_is_left_after_closing),
        SITE_TEST(a_local_and_a_remote_channel_of_one_name_are_apart),
        LOCAL_TEST(the_names_show_one_service_whatever_the_tree_assigns),
        LOCAL_TEST(a_durable_place_lasts_until_the_last_client_closes),
        LOCAL_TEST(a_durable_pattern_is_owed_channels_that_are_created_while_it_is_away),
        LOCAL_TEST(a_group_keeps_its_place_with_no_worker),
        LOCAL_TEST(a_full_store_holds_its_suppliers_back_and_loses_nothing),
        LOCAL_TEST(errors_give_no_advice_that_needs_a_daemon),
        LOCAL_TEST(later_clients_share_the_tree_and_may_not_name_another),
        LOCAL_TEST(a_tree_named_late_applies_unless_it_would_reorder_a_live_channel),
        LOCAL_TEST(a_bad_tree_is_refused_and_leaves_no_trace),
        LOCAL_TEST(the_first_client_sets_the_memory_budget),
        LOCAL_TEST(a_backlog_at_the_budget_holds_its_suppliers_back_and_loses_nothing),
        LOCAL_TEST(the_engine_keeps_time_while_every_client_is_silent),
        LOCAL_TEST(the_engine_logs_to_the_oldest_client_alone),
        LOCAL_TEST(threads_can_start_and_end_the_channels_at_once),
        LOCAL_TEST(the_commands_and_daemons_explain_that_they_cannot_use_it),
    };
    return RUN_TESTS(tests);
}
