/* What the C++ client offers: each call, option and error. */
#include "tests/cpp/support.hpp"

static std::atomic<int> alarms;

static void count_alarm(const Alarm &alarm) noexcept {
    alarms += alarm.text() == "fire";
}

static void handlers_of_every_shape_get_their_type(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer any(scene.client, "lab");
    ncs::Consumer<Reading> one(scene.client, "lab");
    const auto deliver = [&](std::int64_t number) {
        send(supplier, {number});
        any.drain();
    };
    alarms = 0;
    any.subscribe(count_alarm);
    any.subscribe([&, scale = std::make_unique<int>(10)](const Reading &got) mutable {
        scene.seen.add(got.number() * (*scale)++);
    });
    any.ready();
    supplier.publish(alarm_of("fire"));
    deliver(1);
    deliver(2);
    any.subscribe<Reading>(
        [&](const auto &got, const auto &event) { scene.seen.add(got.number() + event.count); });
    deliver(100);
    any.unsubscribe<Reading>();
    one.subscribe([&](const auto &got) { scene.seen.add(-got.number()); });
    one.ready();
    supplier.publish_all(std::vector{reading(4), reading(5)});
    deliver(6);
    one.drain();
    CHECK(scene.seen.all() == Numbers{10, 22, 103, -4, -5, -6});
    CHECK(alarms == 1 && any.stats().handled == 4 && supplier.stats().accepted == 7);
}

static void a_kept_event_tells_all_about_itself(site *s) {
    Notes<ncs::Event> events;
    Reading sent = reading(INT64_MAX);
    sent.set_unit("µm" + std::string(5000, '.'));
    sent.mutable_taken()->set_seconds(86400);
    const ncs::Time before = std::chrono::system_clock::now();
    {
        Scene scene(s);
        ncs::Consumer consumer(scene.client, "lab");
        consumer.subscribe_all([&](const ncs::Event &event) { events.add(event); });
        consumer.ready();
        ncs::Supplier supplier(scene.client, "lab", {"cryostat"});
        ncs::PublishOptions options{"LAB", "door", {{"Timeout", 1.5h}, {"Priority", -3}}};
        options.data = {{"antenna", "DV01"}, {"on", true}, {"gain", 0.5f}, {"at", before}};
        CHECK(supplier.publish(sent, options) == 1);
        CHECK(supplier.publish(alarm_of("fire")) == 2);
        supplier.flush();
        consumer.drain();
    }
    const ncs::Event first = events.all().at(0), second = events.all().at(1);
    CHECK(first.channel == "lab" && first.domain == "LAB" && first.type == "lab.Reading");
    CHECK(first.name == "door" && first.supplier == "cryostat" && first.count == 1);
    CHECK(first.supplier_id.size() == 32);
    CHECK(before <= first.time && first.time <= std::chrono::system_clock::now());
    CHECK(!first.redelivered && first.body == sent.SerializeAsString());
    CHECK(has(first.body_json(), "1970-01-02T00:00:00Z"));
    const auto holds = [](const ncs::Properties &all, const char *name, const ncs::Value &value) {
        return ncs::find(all, name) && *ncs::find(all, name) == value;
    };
    CHECK(holds(first.header, "Timeout", INT64_C(5400000000000)));
    CHECK(holds(first.header, "Priority", INT64_C(-3)));
    CHECK(holds(first.data, "antenna", std::string("DV01")) && holds(first.data, "on", true));
    CHECK(holds(first.data, "gain", 0.5));
    CHECK(holds(first.data, "at", before.time_since_epoch().count()));
    CHECK(second.type == "lab.Alarm" && second.domain == "ALMA" && second.name.empty());
    CHECK(second.header.empty() && !ncs::find(second.data, "on"));
    CHECK(has(second.body_json(), "\"fire\""));
}

static void filters_domains_and_patterns_narrow_a_subscription(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer consumer(scene.client, "lab");
    const std::uint64_t low = consumer.subscribe(
        [&](const Reading &got) { scene.seen.add(got.number()); }, {"ALMA", "$.number < 2"});
    consumer.subscribe_matching("lab.A*", [&](const ncs::Event &) { scene.seen.add(0); });
    consumer.ready();
    supplier.publish(reading(-1), {"OTHER"});
    supplier.publish(alarm_of("fire"));
    send(supplier, {1, 2, 3});
    consumer.add_filter<Reading>("$.number > 2", "ALMA");
    send(supplier, {1, 2, 3});
    consumer.drain();
    consumer.remove_filter(low);
    consumer.unsubscribe("lab.A*");
    supplier.publish(alarm_of("fire"));
    send(supplier, {1, 2, 3});
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{0, 1, 1, 3, 3});
    ncs::check_filter("$.number > 2");
    CHECK_THROWS(InvalidError, "column 8", ncs::check_filter("$armed && $ok"));
    CHECK_THROWS(UnsupportedError, "durable", ncs::Consumer<>(scene.client, "lab", {"", "keeper"}));
    CHECK_THROWS(TooLargeError, "64 MiB",
                 supplier.publish(alarm_of(std::string(supplier.max_event_size(), 'x'))));
}

static void a_suspended_consumer_keeps_to_its_limit_and_is_told_of_the_loss(site *s) {
    Scene scene(s);
    std::atomic<std::uint64_t> lost = 0;
    ncs::ConsumerOptions options;
    options.max_events = 2;
    options.discard = ncs::Discard::newest;
    options.on_loss = [&](const ncs::Loss &loss) {
        if (loss.reason == ncs::LossReason::limit && loss.channel == "lab") lost += loss.count;
    };
    ncs::Consumer consumer = scene.listen(options);
    ncs::Supplier supplier(scene.client, "lab");
    consumer.suspend();
    send(supplier, {1, 2, 3, 4, 5});
    CHECK_THROWS(TimeoutError, "within 1 ms: it is suspended", consumer.drain(1us));
    CHECK(consumer.stats().suspended);
    consumer.resume();
    consumer.drain(ncs::forever);
    CHECK(scene.seen.all() == Numbers{1, 2});
    AWAIT(lost == 3);
}

static void an_exception_is_logged_and_counted_and_delivery_goes_on(site *s) {
    Scene scene(s);
    ncs::SupplierOptions options;
    options.on_fate = [](auto...) { throw std::runtime_error("no fate"); };
    ncs::Supplier supplier(scene.client, "lab", options);
    ncs::Consumer consumer(scene.client, "lab");
    consumer.subscribe([&](const Reading &got) {
        if (got.number() == 1) throw std::runtime_error("too\ncold %s");
        if (got.number() == 2) throw 2;
        if (got.number() == 3) consumer.drain();
        scene.seen.add(got.number());
    });
    consumer.ready();
    send(supplier, {1, 2, 3, 4});
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{4});
    CHECK(consumer.stats().handler_errors == 3 && consumer.stats().handled == 1);
    CHECK(consumer.stats().failed == 3 && consumer.stats().discarded == 3);
    CHECK(scene.log->count("a handler failed on channel \"lab\"") == 3);
    CHECK(scene.log->count("\"lab\": too\\ncold %s") == 1 && scene.log->count("\n") == 0);
    AWAIT(scene.log->count("no fate") > 0);
    CHECK(supplier.stats().handler_errors > 0);

    ncs::ClientOptions deaf;
    deaf.log = [](auto...) { throw std::runtime_error("no log"); };
    ncs::Consumer other(ncs::Client(s->naming_endpoint, deaf), "lab");
    other.subscribe([](const Reading &) { throw std::runtime_error("unheard"); });
    other.ready();
    send(supplier, {5, 6});
    other.drain(patience);
    CHECK(other.stats().handler_errors == 2);
}

static void a_body_that_does_not_parse_is_a_loss(site *s) {
    Scene scene(s);
    ncs::Consumer consumer = scene.listen();
    ncs_supplier *raw = open_supplier(site_client(s, nullptr), "lab", nullptr, nullptr);
    consumer.subscribe([&](const Alarm &got) { scene.seen.add(std::stoi(got.text())); });
    for (const char *body : {"\n\0011", "\n\1772", "\n\0013"})
        CHECK(!ncs_publish_bytes(raw, ncs::detail::type_of<Alarm>(), body, 3, nullptr));
    CHECK(!ncs_flush(raw, PATIENCE_MS));
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{1, 3});
    CHECK(consumer.stats().handled == 2 && consumer.stats().discarded == 1);
    AWAIT(scene.log->count("does not parse as lab.Alarm") == 1);
}

static void bad_input_is_refused_with_its_cause(site *s) {
    Scene scene(s);
    const std::string cut("lab\0x", 5);
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer consumer = scene.listen();
    CHECK_THROWS(InvalidError, "a b", ncs::Supplier(scene.client, "a b"));
    CHECK_THROWS(InvalidError, "NUL", ncs::Consumer(scene.client, cut));
    CHECK_THROWS(InvalidError, "NUL", supplier.publish(reading(1), {"", cut}));
    CHECK_THROWS(InvalidError, "NUL", supplier.publish(reading(1), {"", "", {{"key", cut}}}));
    CHECK_THROWS(InvalidError, "128",
                 supplier.publish(reading(1), {"", "", {}, ncs::Properties(129, {"key", 1})}));
    CHECK_THROWS(InvalidError, "2^63", ncs::Property("key", UINT64_MAX));
    CHECK_THROWS(InvalidError, "292 years", ncs::Property("key", std::chrono::hours::max()));
    CHECK_THROWS(InvalidError, "24 days", supplier.flush(-1ms));
    CHECK_THROWS(InvalidError, "24 days", supplier.flush(25 * 24h));
    CHECK_THROWS(InvalidError, "24 days", supplier.flush(std::chrono::duration<double>(NAN)));
    CHECK_THROWS(InvalidError, "not set: text", supplier.publish(Alarm()));
    CHECK_THROWS(Error, "256 MiB",
                 supplier.publish(alarm_of(std::string(NCS_MAX_EVENT_SIZE, 'x'))));
    CHECK_THROWS(NotFoundError, "lab.Alarm", consumer.unsubscribe<Alarm>());
    const auto token = std::make_shared<int>();
    CHECK_THROWS(InvalidError, "column",
                 consumer.subscribe([token](const Reading &) {}, {"", "<"}));
    CHECK(token.use_count() == 1);
    send(supplier, {7});
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{7});

    const char *clash = site_write(
        s, "clash.proto", "syntax = 'proto3'; package lab; message Reading { string number = 1; }");
    const char *const publish[] = {"ncs", "pub", "lab", "Reading", "{}", "--proto", clash, nullptr};
    CHECK(has(process_run(s, nullptr, publish).err, "number"));
    try {
        ncs::ClientOptions brief;
        brief.timeout = 100ms;
        const ncs::Client nobody(site_reserve_endpoint(s), brief);
        CHECK(false);
    } catch (const ncs::UnreachableError &error) {
        CHECK(error.status() == NCS_UNREACHABLE);
    }
}

static void a_durable_consumer_goes_on_and_others_start_earlier(site *s) {
    site_configure(s, "lab", "EventReliability: Persistent\nRetention: 1h\nKeepLast: true\n");
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    ncs::ConsumerOptions durable;
    durable.durable = "archive";
    scene.listen(durable).close();
    send(supplier, {1, 2});
    const auto between = std::chrono::system_clock::now();
    send(supplier, {3, 4});
    scene.listen(durable).drain();
    for (const auto &from : std::vector<std::variant<ncs::From, ncs::Time>>{
             ncs::From::start, between, ncs::From::last}) {
        ncs::ConsumerOptions options;
        options.from = from;
        scene.listen(options).drain();
    }
    CHECK(scene.seen.all() == Numbers{1, 2, 3, 4, 1, 2, 3, 4, 3, 4, 4});
}

static void workers_share_a_run(site *s) {
    Scene scene(s);
    Notes<ncs::Run> runs;
    ncs::ConsumerOptions options;
    options.group = "reducers";
    options.prefetch = 2;
    options.on_run = [&](ncs::Run run, const std::string &) { runs.add(run); };
    ncs::SupplierOptions feeding;
    feeding.group = "reducers";
    ncs::Supplier supplier(scene.client, "lab", feeding);
    CHECK_THROWS(TimeoutError, "reducers", supplier.await_worker(0s));
    const ncs::Consumer first = scene.listen(options), second = scene.listen(options);
    supplier.await_worker();
    send(supplier, {1, 1, 1});
    scene.client.run_stop("lab");
    scene.client.run_start("lab");
    CHECK(has(scene.client.run_terminate("lab"), "reducers"));
    CHECK(scene.seen.all() == Numbers{1, 1, 1});
    AWAIT(runs.all().size() == 6);
    CHECK(runs.all().front() == ncs::Run::stop && runs.all().back() == ncs::Run::terminate);
}

static void an_outage_is_told_and_bridged_unless_reconnection_is_off(site *s) {
    site_configure(s, "lab", "EventReliability: Persistent\n");
    Scene scene(s);
    Notes<ncs::State> states, final_states;
    std::atomic<std::uint64_t> queued = 0, accepted = 0;
    ncs::SupplierOptions options;
    options.on_state = [&](ncs::State state, auto &&...) { states.add(state); };
    options.on_queued = [&](std::uint64_t, std::uint64_t count, auto &&) { queued += count; };
    options.on_fate = [&](ncs::Fate fate, std::uint64_t, std::uint64_t count, auto &&) {
        if (fate == ncs::Fate::accepted) accepted += count;
    };
    ncs::Supplier supplier(scene.client, "lab", options);
    ncs::Consumer consumer = scene.listen();
    ncs::ClientOptions once;
    once.reconnect = false;
    ncs::ConsumerOptions watching;
    watching.watch = true;
    watching.on_state = [&](ncs::State state, auto &&...) { final_states.add(state); };
    ncs::Consumer watcher(ncs::Client(s->naming_endpoint, once), "lab", watching);
    CHECK(report_integer(site_info(s, "lab"), "watchers") == 1);
    send(supplier, {1});

    process_kill(s->service);
    AWAIT(!states.all().empty() && !final_states.all().empty());
    supplier.publish(reading(2));
    CHECK_THROWS(UnreachableError, "lab", supplier.flush(10ms));
    AWAIT(queued == 1);
    site_restart_service(s);
    supplier.finish();
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{1, 2});
    AWAIT(accepted == 2);
    CHECK(states.all() == std::vector{ncs::State::reconnecting, ncs::State::connected});
    CHECK(final_states.all() == std::vector{ncs::State::closed});
    CHECK_THROWS(ClosedError, "", watcher.drain());
}

static void a_client_looks_at_channels_and_steers_them(site *s) {
    Scene scene(s);
    const ncs::Client &client = scene.client;
    ncs::Supplier supplier(client, "lab");
    ncs::Consumer consumer = scene.listen({"gui"});
    client.suspend("lab", "gui");
    AWAIT(consumer.stats().suspended);
    send(supplier, {1, 2});
    CHECK(has(client.names(), "NCSupport") && has(client.channels(), "\"lab\""));
    CHECK(has(client.info("lab"), "\"gui\"") && has(client.overview(), "\"services\""));
    CHECK(has(client.types("lab").at("lab.Reading"), "int64 number"));
    auto waiting = std::async(std::launch::async, [&] { consumer.drain(); });
    AWAIT(client.interrupt(), waiting.wait_for(0s) == std::future_status::ready);
    CHECK_THROWS(InterruptedError, "", await_failure(std::move(waiting)));
    CHECK(client.purge("lab") == 2);
    client.resume("lab", "gui");
    AWAIT(!consumer.stats().suspended);
    client.kick("lab", "gui");
    CHECK_THROWS(ClosedError, "", consumer.drain());
    client.destroy("lab");
    CHECK_THROWS(NotFoundError, "lab", client.info("lab"));
}

static void a_purge_takes_one_type_and_gives_an_account(site *s) {
    Scene scene(s);
    const ncs::Client &client = scene.client;
    ncs::Supplier supplier(client, "lab");
    ncs::Consumer consumer(client, "lab");
    consumer.subscribe(count_alarm);
    consumer.subscribe([&](const Reading &got) { scene.seen.add(got.number()); });
    consumer.ready();
    consumer.suspend();
    supplier.publish(alarm_of("fire"));
    send(supplier, {1, 2});
    CHECK_THROWS(NotFoundError, "schema 0", client.purge_events("lab", "lab.Reading", "0"));
    CHECK(has(client.purge_events("lab", "lab.Reading"), "\"purged\":2,"));
    CHECK(has(client.purge_events("lab", {}, {}, 1s), "\"purged\":1,"));
    consumer.resume();
    send(supplier, {3});
    consumer.drain();
    CHECK(scene.seen.all() == Numbers{3});
    CHECK(consumer.stats().discarded == 3);
}

static void a_key_gives_its_rights_and_no_more(site *s) {
    const char *const grants[] = {"gui", "Subscribe: lab", nullptr};
    keys_grant(s, grants);
    keys_start_site(s);
    ncs::ClientOptions options;
    options.key = key_secret_file(s, "gui");
    options.server_key = key_public_file(s, "naming");
    options.timeout = patience;
    const ncs::Client client(s->naming_endpoint, options);
    ncs::Consumer(client, "lab").ready();
    CHECK_THROWS(DeniedError, "gui", ncs::Supplier(client, "lab"));
}

int main() {
    const CMUnitTest tests[] = {
        EVERY_SITE_TEST(handlers_of_every_shape_get_their_type),
        EVERY_SITE_TEST(a_kept_event_tells_all_about_itself),
        LOCAL_TEST(filters_domains_and_patterns_narrow_a_subscription),
        LOCAL_TEST(a_suspended_consumer_keeps_to_its_limit_and_is_told_of_the_loss),
        LOCAL_TEST(an_exception_is_logged_and_counted_and_delivery_goes_on),
        LOCAL_TEST(a_body_that_does_not_parse_is_a_loss),
        SITE_TEST(bad_input_is_refused_with_its_cause),
        SITE_TEST(a_durable_consumer_goes_on_and_others_start_earlier),
        SITE_TEST(workers_share_a_run),
        SITE_TEST(an_outage_is_told_and_bridged_unless_reconnection_is_off),
        SITE_TEST(a_client_looks_at_channels_and_steers_them),
        EVERY_SITE_TEST(a_purge_takes_one_type_and_gives_an_account),
        SITE_TEST(a_key_gives_its_rights_and_no_more),
    };
    return RUN_TESTS(tests);
}
