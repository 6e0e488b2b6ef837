/* Retries, rejects, dead letters, positions and explicit acknowledgement in the C++ client. */
#include "tests/cpp/support.hpp"

static void an_exception_is_a_retry_and_later_events_wait(site *s) {
    Archive scene(s);
    Notes<std::int64_t> tries;
    ncs::Consumer consumer(scene.client, "lab", Archive::durable());
    consumer.subscribe([&](const Reading &got, const ncs::Event &event) {
        tries.add(got.number() * 10 + event.deliveries);
        if (got.number() != 2) return;
        if (event.deliveries == 1) throw std::runtime_error("no disk");
        if (event.deliveries == 2) throw ncs::Retry("busy", 1ms);
        if (event.deliveries == 3) event.retry("still busy", 0s);
    });
    consumer.ready();
    send(scene.supplier, {1, 2, 3});
    consumer.drain();
    CHECK(tries.all() == Numbers{11, 21, 22, 23, 24, 31});
    const ncs::ConsumerStats stats = consumer.stats();
    CHECK(stats.handled == 3 && stats.failed == 3 && stats.handler_errors == 1);
    CHECK(scene.log->count("a handler failed") == 1 && scene.log->count("no disk") > 0);
    CHECK(has(scene.client.info("lab"), "still busy"));
    CHECK_THROWS(InvalidError, "forever", throw ncs::Retry("never", ncs::forever));
}

static void a_plain_consumer_goes_on_and_its_log_is_not_flooded(site *s) {
    Scene scene(s);
    std::atomic<std::uint64_t> lost{0};
    ncs::ConsumerOptions options;
    options.on_loss = [&](const ncs::Loss &loss) {
        if (loss.reason == ncs::LossReason::failed) lost += loss.count;
    };
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer consumer(scene.client, "lab", options);
    consumer.subscribe([](const Reading &) { throw std::runtime_error("broken"); });
    consumer.ready();
    send(supplier, Numbers(200, 1));
    consumer.drain();
    CHECK(lost == 200 && consumer.stats().handled == 0 && consumer.stats().handler_errors == 200);
    CHECK(scene.log->count("a handler failed") >= 10 && scene.log->count("a handler failed") < 100);
}

static void dead_letters_outlast_a_restart_and_are_retried_or_purged(site *s) {
    Archive scene(s);
    ncs::ConsumerOptions options = Archive::durable();
    options.max_deliveries = 2;
    ncs::Consumer consumer(scene.client, "lab", options);
    consumer.subscribe([&](const Reading &got, const ncs::Event &event) {
        if (got.number() == 1) throw ncs::Reject("nonsense");
        if (got.number() == 2) throw std::runtime_error("poison");
        if (got.number() == 3) return event.reject("too cold");
        scene.seen.add(got.number());
    });
    consumer.ready();
    send(scene.supplier, {1, 2, 3, 4});
    consumer.drain();
    consumer.close();
    site_restart_service(s);
    consumer = scene.listen(options);
    for (const char *reason : {"nonsense", "poison", "too cold"}) CHECK(has(scene.dead(), reason));
    CHECK(!has(scene.client.dead_letters("lab", "archive", "$.number == 1").json, "poison"));
    CHECK(scene.client.purge_dead("lab", "archive", "$.number == 1") == 1);
    CHECK(scene.client.retry_dead("lab") == 2);
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{4, 2, 3} && !has(scene.dead(), "reason"));
}

static void a_failing_event_keeps_its_count_through_a_restart_and_is_set_aside(site *s) {
    Archive scene(s);
    std::atomic<std::uint32_t> tries{0};
    ncs::Consumer consumer(scene.client, "lab", Archive::durable());
    consumer.subscribe([&](const Reading &got, const ncs::Event &event) {
        if (got.number() == 2) return scene.seen.add(2);
        tries = event.deliveries;
        throw ncs::Retry("stuck", event.deliveries < 3 ? 1ms : 20ms);
    });
    consumer.ready();
    send(scene.supplier, {1, 2});
    AWAIT(tries >= 3);
    site_restart_service(s);
    const std::uint32_t before = tries;
    AWAIT(tries > before + 1);
    CHECK(scene.seen.all().empty());
    CHECK(scene.client.set_aside("lab", "archive") == 1);
    scene.client.release_name("lab", "archive");
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{2} && has(scene.dead(), "stuck"));
}

static void a_job_that_fails_holds_up_no_other(site *s) {
    site_configure(s, "lab", "Groups: {crew: {MaxDeliveries: 2}}\n");
    Scene scene(s);
    ncs::ConsumerOptions options;
    options.group = "crew";
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer worker(scene.client, "lab", options);
    worker.subscribe([&](const Reading &got) {
        if (got.number() == 1) throw std::runtime_error("poison");
        scene.seen.add(got.number());
    });
    worker.ready();
    send(supplier, {1, 2, 3});
    AWAIT(has(scene.client.dead_letters("lab", "crew").json, "poison"));
    AWAIT(scene.seen.all() == Numbers{2, 3});
    CHECK(worker.stats().handler_errors == 2);
}

static void a_consumer_starts_after_a_position(site *s) {
    Archive scene(s);
    Notes<std::uint64_t> positions;
    ncs::Consumer consumer(scene.client, "lab", Archive::durable());
    consumer.subscribe(
        [&](const Reading &, const ncs::Event &got) { positions.add(got.position); });
    consumer.ready();
    send(scene.supplier, {1, 2, 3});
    consumer.drain();
    consumer.close();
    const std::vector<std::uint64_t> at = positions.all();
    CHECK(at.size() == 3 && 0 < at[0] && at[0] < at[1] && at[1] < at[2]);
    site_restart_service(s);
    ncs::ConsumerOptions options = Archive::durable();
    options.after = at[0];
    CHECK(scene.owed(options) == Numbers{2, 3});
}

static void a_durable_name_drops_a_type_only_on_purpose(site *s) {
    Archive scene(s);
    send(scene.supplier, {1});
    ncs::ConsumerOptions options = Archive::durable();
    const auto switch_to_alarms = [&] {
        ncs::Consumer consumer(scene.client, "lab", options);
        consumer.subscribe([](const Alarm &) {});
        consumer.ready();
        consumer.drain();
    };
    CHECK_THROWS(ConflictError, "lab.Reading", switch_to_alarms());
    options.resubscribe = true;
    switch_to_alarms();
    CHECK(has(scene.dead(), "lab.Reading"));
}

static void a_body_that_does_not_parse_is_a_dead_letter(site *s) {
    Archive scene(s);
    send_one_unreadable(s);
    CHECK(scene.owed() == Numbers{1, 3} && has(scene.dead(), "does not parse"));
}

/* Ending in a handler */

static void a_close_during_an_exception_does_not_handle_the_event(site *s) {
    Archive scene(s);
    send(scene.supplier, {1});
    for (bool unwinding : {true, false}) {
        std::atomic<bool> left{false};
        auto consumer = std::make_unique<ncs::Consumer<>>(scene.client, "lab", Archive::durable());
        std::promise<std::unique_ptr<ncs::Consumer<>>> handed;
        consumer->subscribe([&](const Reading &) {
            std::unique_ptr<ncs::Consumer<>> outer = handed.get_future().get();
            try {
                const auto inner = unwinding ? std::move(outer) : nullptr;
                throw std::runtime_error("no disk");
            } catch (const std::runtime_error &) {
                outer.reset();
                left = true;
                throw;
            }
        });
        consumer->ready();
        handed.set_value(std::move(consumer));
        AWAIT(left.load());
    }
    CHECK(scene.owed() == Numbers{1});
}

static void exit_in_a_handler() {
    ncs::Consumer consumer("lab", Archive::durable());
    consumer.subscribe([](const Reading &got) {
        if (got.number() == 2) std::exit(7);
    });
    consumer.ready();
    for (;;) pause();
}

static void a_handler_that_exits_has_not_handled_its_event(site *s) {
    Archive scene(s);
    send(scene.supplier, {1, 2, 3});
    const char *const command[] = {THIS_PROGRAM, "exit", nullptr};
    CHECK(process_run(s, nullptr, command).status == 7);
    CHECK(scene.owed() == Numbers{2, 3});
}

/* Explicit acknowledgement */

static ncs::Consumer<> hold_in(Notes<ncs::Event> &held, const Scene &scene,
                               ncs::ConsumerOptions options = Archive::durable()) {
    options.explicit_ack = true;
    ncs::Consumer consumer(scene.client, "lab", std::move(options));
    consumer.subscribe([&](const Reading &, const ncs::Event &event) { held.add(event); });
    consumer.ready();
    return consumer;
}

static void held_events_are_settled_on_any_thread_and_in_any_order(site *s) {
    Archive scene(s);
    Notes<ncs::Event> held;
    ncs::Consumer consumer = hold_in(held, scene);
    send(scene.supplier, {1, 2, 3, 4});
    AWAIT(held.all().size() == 4);
    CHECK(consumer.stats().handled == 0);
    const std::vector<ncs::Event> events = held.all();
    std::thread([&] { events[3].acknowledge(); }).join();
    events[2].reject("nonsense");
    events[2].acknowledge();
    events[0].acknowledge();
    events[1].retry("busy", 1ms);
    AWAIT(held.all().size() == 5);
    const ncs::Event again = held.all().back();
    CHECK(again.position == events[1].position && again.deliveries == 2);
    again.acknowledge();
    consumer.drain();
    CHECK(consumer.stats().handled == 3 && consumer.stats().failed == 2);
    CHECK(has(scene.dead(), "nonsense"));
}

static void what_is_unsettled_at_a_close_stays_owed_through_a_restart(site *s) {
    Archive scene(s);
    Notes<ncs::Event> held;
    ncs::Consumer consumer = hold_in(held, scene);
    send(scene.supplier, {1, 2, 3});
    AWAIT(held.all().size() == 3);
    held.all()[1].acknowledge();
    consumer.close();
    held.all()[0].acknowledge();
    site_restart_service(s);
    CHECK(scene.owed() == Numbers{1, 3});
}

static void held_events_are_settled_after_a_restart(site *s) {
    Archive scene(s);
    Notes<ncs::Event> held;
    ncs::Consumer consumer = hold_in(held, scene);
    send(scene.supplier, {1, 2});
    AWAIT(held.all().size() == 2);
    site_restart_service(s);
    send(scene.supplier, {3});
    AWAIT(held.all().back().count == 3);
    for (const ncs::Event &event : held.all()) event.acknowledge();
    consumer.drain();
    consumer.close();
    CHECK(scene.owed().empty());
}

static void an_event_that_is_dropped_or_unwound_past_comes_again(site *s) {
    Archive scene(s);
    ncs::ConsumerOptions options = Archive::durable();
    options.explicit_ack = true;
    std::optional<ncs::Event> kept;
    ncs::Consumer consumer(scene.client, "lab", options);
    CHECK_THROWS(InvalidError, "must take the Event", consumer.subscribe([](const Reading &) {}));
    consumer.subscribe([&](const Reading &, const ncs::Event &event) {
        scene.seen.add(event.deliveries);
        if (event.deliveries == 1) return;
        kept = event;
        if (event.deliveries == 2) throw std::runtime_error("no disk");
        event.acknowledge();
    });
    consumer.ready();
    send(scene.supplier, {1});
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{1, 2, 3} && consumer.stats().handled == 1);
}

static void a_handler_that_owns_held_events_is_destroyed_at_the_close(site *s) {
    Archive scene(s);
    ncs::ConsumerOptions options = Archive::durable();
    options.explicit_ack = true;
    auto held = std::make_shared<Notes<ncs::Event>>();
    const std::weak_ptr<Notes<ncs::Event>> watched = held;
    ncs::Consumer consumer(scene.client, "lab", options);
    consumer.subscribe(
        [own = std::move(held)](const Reading &, const ncs::Event &event) { own->add(event); });
    consumer.ready();
    send(scene.supplier, {1, 2});
    AWAIT(watched.lock()->all().size() == 2);
    consumer.close();
    AWAIT(watched.expired());
    CHECK(scene.owed() == Numbers{1, 2});
}

static void settling_too_late_is_refused(site *s) {
    Scene scene(s);
    Notes<ncs::Event> kept;
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer consumer(scene.client, "lab");
    consumer.subscribe_all([&](const ncs::Event &event) { kept.add(event); });
    consumer.ready();
    send(supplier, {1, 2});
    consumer.drain();
    CHECK_THROWS(InvalidError, "explicit_ack", kept.all()[0].retry("late"));
    CHECK_THROWS(InvalidError, "no consumer", ncs::Event().acknowledge());
    CHECK(consumer.stats().handled == 2);
}

int main(int argc, char **) try {
    if (argc > 1) exit_in_a_handler();
    const CMUnitTest tests[] = {
        SITE_TEST(an_exception_is_a_retry_and_later_events_wait),
        EVERY_SITE_TEST(a_plain_consumer_goes_on_and_its_log_is_not_flooded),
        SITE_TEST(dead_letters_outlast_a_restart_and_are_retried_or_purged),
        SITE_TEST(a_failing_event_keeps_its_count_through_a_restart_and_is_set_aside),
        EVERY_SITE_TEST(a_job_that_fails_holds_up_no_other),
        SITE_TEST(a_consumer_starts_after_a_position),
        SITE_TEST(a_durable_name_drops_a_type_only_on_purpose),
        SITE_TEST(a_body_that_does_not_parse_is_a_dead_letter),
        SITE_TEST(a_close_during_an_exception_does_not_handle_the_event),
        SITE_TEST(a_handler_that_exits_has_not_handled_its_event),
        SITE_TEST(held_events_are_settled_on_any_thread_and_in_any_order),
        SITE_TEST(what_is_unsettled_at_a_close_stays_owed_through_a_restart),
        SITE_TEST(held_events_are_settled_after_a_restart),
        SITE_TEST(an_event_that_is_dropped_or_unwound_past_comes_again),
        SITE_TEST(a_handler_that_owns_held_events_is_destroyed_at_the_close),
        LOCAL_TEST(settling_too_late_is_refused),
    };
    return RUN_TESTS(tests);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
