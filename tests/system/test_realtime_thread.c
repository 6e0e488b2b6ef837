/* What a real-time call does on its own thread: no allocation and no lock. */
#include "tests/system/realtime.h"
#include "tests/system/shim/usage.h"

enum { THREADS = 3, ROUNDS = 500, CAPACITY = 16 };

typedef struct loop {
    ncs_realtime *supplier;
    const ncs_type *opaque;
    usage cost;
    size_t results[NCS_BUSY + 1];
} loop;

/* Runs on a new thread, so that its first call is counted too. */
static ncs_status publish_every_way(void *object) {
    static const uint8_t body[2000];
    loop *l = object;
    Probe__Alarm undeclared = PROBE__ALARM__INIT;
    Probe__Tree leaf = PROBE__TREE__INIT, tree = PROBE__TREE__INIT;
    tree.child = &leaf;
    ncs_property header[] = {{NCS_HEADER_TIMEOUT, NCS_STRING, {.string = "1.5 h"}},
                             {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = 3}}};
    ncs_property data = {"antenna", NCS_STRING, {.string = "DV01"}};
    ncs_publish_options options = {sizeof options,    .name = "door", .header = header,
                                   .header_count = 2, .data = &data,  .data_count = 1};
    usage before = usage_now();
    for (int i = 0; i < ROUNDS; i++) {
        l->results[stage_sample(l->supplier, 0, i, NULL)]++;
        l->results[ncs_realtime_publish(l->supplier, &tree.base, &options)]++;
        l->results[ncs_realtime_publish_bytes(l->supplier, l->opaque, body, 128, &options)]++;
        l->results[ncs_realtime_publish_bytes(l->supplier, l->opaque, body, sizeof body, NULL)]++;
        l->results[ncs_realtime_publish(l->supplier, &undeclared.base, NULL)]++;
        if (ncs_realtime_queue_length(l->supplier) > CAPACITY) return NCS_LIMIT;
    }
    l->cost = usage_since(before);
    return NCS_OK;
}

/* Returns how many calls gave `status`. */
static size_t expect_no_cost(site *s, const loop *model, ncs_status status) {
    loop *loops = site_alloc(s, THREADS * sizeof *loops);
    task *tasks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        loops[i] = *model;
        tasks[i] = task_start(s, publish_every_way, &loops[i]);
    }
    size_t count = 0;
    for (int i = 0; i < THREADS; i++) {
        task_expect(tasks[i], NCS_OK);
        assert_int_equal(loops[i].cost.allocations, 0);
        assert_int_equal(loops[i].cost.locks, 0);
        count += loops[i].results[status];
    }
    return count;
}

static bool release_type(void *type) {
    ncs_type_release(type);
    return true;
}

static void check_policy(site *s, ncs_overflow overflow, ncs_status when_full) {
    site_start(s);
    logbook *book = logbook_new(s);
    ncs_type **opaque = site_alloc(s, sizeof(ncs_type *));
    assert_ok(ncs_type_opaque("frame", opaque));
    site_defer(s, STAGE_CLIENTS, release_type, opaque);
    ncs_realtime_options options = {.capacity = CAPACITY, .overflow = overflow};
    loop model = {.supplier = open_realtime(site_client(s, NULL), book, options),
                  .opaque = *opaque};
    assert_ok(ncs_realtime_declare(model.supplier, &probe__tree__descriptor, NULL));
    assert_ok(ncs_realtime_declare_bytes(model.supplier, *opaque, NULL));

    assert_true(expect_no_cost(s, &model, NCS_OK) >= CAPACITY);
    assert_int_equal(expect_no_cost(s, &model, NCS_TOO_LARGE), THREADS * ROUNDS);
    process_freeze(s->service);
    assert_int_equal(expect_no_cost(s, &model, NCS_NOT_FOUND), THREADS * ROUNDS);
    begin_outage(s, book);
    assert_true(expect_no_cost(s, &model, when_full) >= 3 * THREADS * ROUNDS - CAPACITY);
    assert_fails(ncs_realtime_finish(model.supplier, 0), NCS_UNREACHABLE, "not accepted");
    assert_int_equal(expect_no_cost(s, &model, NCS_CLOSED), 5 * THREADS * ROUNDS);
}

static void no_call_allocates_or_locks_when_it_rejects_new_events(site *s) {
    check_policy(s, NCS_OVERFLOW_REJECT_NEW, NCS_FULL);
}

static void no_call_allocates_or_locks_when_it_drops_old_events(site *s) {
    check_policy(s, NCS_OVERFLOW_DROP_OLDEST, NCS_OK);
}

static void the_counters_do_see_an_ordinary_publish(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    usage before = usage_now();
    ncs_status status = ncs_publish(supplier, &sample.base, NULL);
    usage cost = usage_since(before);
    assert_ok(status);
    assert_true(cost.allocations > 0);
    assert_true(cost.locks > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(no_call_allocates_or_locks_when_it_rejects_new_events),
        SITE_TEST(no_call_allocates_or_locks_when_it_drops_old_events),
        SITE_TEST(the_counters_do_see_an_ordinary_publish),
    };
    return RUN_TESTS(tests);
}
