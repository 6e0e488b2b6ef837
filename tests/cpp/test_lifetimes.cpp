/* The C++ client's objects as they move, close, and meet the end of the program; and what a
 * real-time publish costs its thread. */
#include "tests/cpp/compact.pb.h"

#include <sys/wait.h>

#include "tests/cpp/support.hpp"

template <class... Each>
constexpr bool
    move_only = ((std::is_nothrow_move_constructible_v<Each> &&
                  std::is_nothrow_move_assignable_v<Each> && std::is_nothrow_destructible_v<Each> &&
                  !std::is_copy_constructible_v<Each> && !std::is_copy_assignable_v<Each>)&&...);
static_assert(move_only<ncs::Client, ncs::Supplier<>, ncs::Consumer<Reading>,
                        ncs::RealtimeSupplier<Reading>>);

static void objects_move_while_handlers_run(site *s) {
    Scene scene(s);
    std::vector<ncs::Consumer<>> consumers;
    consumers.push_back(scene.listen());
    ncs::Supplier supplier(scene.client, "lab");
    Numbers sent;
    for (int number = 0; number < 500; number++) {
        sent.push_back(number);
        ncs::Supplier next = std::move(supplier);
        next.publish(reading(number));
        supplier = std::move(next);
        consumers.push_back(std::move(consumers.back()));
    }
    const ncs::Client moved = std::move(scene.client);
    supplier.flush();
    consumers.back().drain();
    CHECK(scene.seen.all() == sent);
    CHECK_THROWS(ClosedError, "moved from", consumers.front().ready());
    consumers.front().close();
    consumers.back() = ncs::Consumer(moved, "other");
    CHECK(report_length(site_info(s, "lab"), "consumers") == 0);
}

static void a_client_lasts_for_its_users_unless_it_is_closed(site *s) {
    Scene scene(s);
    ncs::Consumer consumer = scene.listen();
    ncs::Supplier supplier(ncs::Client(s->naming_endpoint), "lab");
    send(supplier, {1});
    consumer.drain();
    scene.client.close();
    scene.client.close();
    CHECK_THROWS(ClosedError, "", consumer.resume());
    CHECK_THROWS(ClosedError, "", ncs::Supplier(scene.client, "lab"));
    CHECK(consumer.stats().handled == 1);
    supplier.close();
    CHECK_THROWS(ClosedError, "", supplier.publish(reading(2)));
}

static void a_handler_destroys_its_consumer_and_the_last_use_of_its_client(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    auto consumer = std::make_unique<ncs::Consumer<>>(ncs::Client(s->naming_endpoint), "lab");
    auto capture = std::make_shared<int>(7);
    const std::weak_ptr<int> handler = capture;
    consumer->subscribe([&, own = std::move(capture)](const Reading &got, const ncs::Event &event) {
        consumer.reset();
        scene.seen.add(got.number() + *own + static_cast<int>(event.count));
        throw std::runtime_error("thrown by a handler that has no consumer");
    });
    consumer->ready();
    send(supplier, {10, 20, 30});
    AWAIT(handler.expired());
    CHECK(scene.seen.all() == Numbers{18});
}

static void a_callback_destroys_its_supplier_and_the_last_use_of_its_client(site *s) {
    site_start(s);
    std::unique_ptr<ncs::Supplier<>> supplier;
    std::promise<void> published;
    auto calls = std::make_shared<int>(0);
    const std::weak_ptr<int> callback = calls;
    ncs::SupplierOptions options;
    options.on_fate = [&, own = std::move(calls)](auto &&...) {
        published.get_future().wait();
        supplier.reset();
        ++*own;
    };
    supplier = std::make_unique<ncs::Supplier<>>(ncs::Client(s->naming_endpoint), "lab",
                                                 std::move(options));
    supplier->publish(reading(1));
    published.set_value();
    AWAIT(callback.expired());
    site_await_clients(s, "lab", 0, 0);
}

static void a_handler_closes_its_consumer_while_that_is_destroyed(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    std::atomic<bool> entered = false, finished = false;
    {
        ncs::Consumer consumer(scene.client, "lab");
        consumer.subscribe([&](const Reading &) {
            entered = true;
            CHECK_THROWS(ClosedError, "",
                         for (;; pause_ms(1)) consumer.subscribe_all([](auto &&) {}));
            consumer.close();
            finished = true;
        });
        consumer.ready();
        send(supplier, {1});
        AWAIT(entered.load());
    }
    CHECK(finished);
}

static void a_destructor_gives_up_on_a_stuck_handler(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    std::promise<void> release;
    auto capture = std::make_shared<int>(7);
    const std::weak_ptr<int> handler = capture;
    {
        ncs::ClientOptions options;
        options.timeout = 1500ms;
        options.wait = patience;
        options.log = [log = scene.log](ncs::LogLevel, const std::string &line) { log->add(line); };
        ncs::Consumer consumer(ncs::Client(s->naming_endpoint, options), "lab");
        consumer.subscribe(
            [&, own = std::move(capture), go = release.get_future()](const Reading &) {
                scene.seen.add(1);
                go.wait();
                scene.seen.add(*own);
            });
        consumer.ready();
        send(supplier, {1, 2});
        AWAIT(!scene.seen.all().empty());
    }
    release.set_value();
    AWAIT(handler.expired());
    CHECK(scene.seen.all() == Numbers{1, 7});
    CHECK(scene.log->count("did not return") == 1);
}

static void a_destructor_logs_what_stayed_unsent_and_close_throws_it(site *s) {
    Scene scene(s);
    ncs::SupplierOptions options;
    options.timeout = 10ms;
    ncs::Supplier closed(scene.client, "lab", options);
    {
        ncs::Supplier destroyed(scene.client, "lab", options);
        process_kill(s->service);
        destroyed.publish_all(std::vector{reading(1), reading(2), reading(3)});
    }
    CHECK(scene.log->count("closing on channel \"lab\": 3 ") == 1);
    closed.publish(reading(1));
    CHECK_THROWS(Error, "not accepted", closed.close());
    closed.close();
}

/* Exit. Each of these is a role of this program, with the default client. */

/* Made before main, so destroyed after all that the client does at exit. */
static struct Farewell {
    ~Farewell() { // NOLINT(bugprone-exception-escape): that fails the test, as it should
        if (consumer) consumer->drain();
        if (supplier) supplier->publish(reading(2));
    }
    std::unique_ptr<ncs::Supplier<>> supplier;
    std::unique_ptr<ncs::Consumer<>> consumer;
    std::vector<int> handled;
} farewell;

static void end_with_statics() {
    const char *given = std::getenv("NCS_NAMING");
    const std::string naming = given ? given : "";
    setenv("NCS_NAMING", "nonsense", 1);
    CHECK_THROWS(InvalidError, "nonsense", ncs::Supplier("lab"));
    setenv("NCS_NAMING", naming.c_str(), 1);
    farewell.supplier = std::make_unique<ncs::Supplier<>>("lab");
    farewell.consumer = std::make_unique<ncs::Consumer<>>("lab");
    farewell.consumer->ready();
    farewell.supplier->publish(reading(1));
}

static void exit_in_a_flood() {
    ncs::Supplier supplier("lab"), flood("flood");
    ncs::Consumer consumer("flood");
    consumer.subscribe([](const Reading &) { farewell.handled.push_back(1); });
    consumer.ready();
    std::thread([&] {
        for (;;) flood.publish(reading(0));
    }).detach();
    AWAIT(consumer.stats().handled > 100);
    supplier.publish_all(std::vector{reading(1), reading(2)});
    std::exit(0);
}

static void exit_in_a_handler() {
    ncs::Supplier supplier("lab");
    ncs::Consumer consumer("lab");
    consumer.subscribe([&](const Reading &) {
        supplier.publish(reading(2));
        std::exit(0);
    });
    consumer.ready();
    send(supplier, {1});
    consumer.drain(ncs::forever);
    for (;;) pause();
}

static void exit_in_a_forked_child() {
    static ncs::Supplier supplier("lab");
    supplier.publish(reading(1));
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    send(supplier, {2});
}

static void exit_in_an_outage() {
    ncs::SupplierOptions options;
    options.timeout = 10ms;
    ncs::Supplier supplier("lab", options);
    std::fputs("ready\n", stderr);
    std::getchar();
    supplier.publish(reading(1));
    std::exit(0);
}

static int play(const std::string &role) {
    static const pid_t player = getpid();
    /* This runs after the client's own. It spares a child the leak checker, which misses its
     * threads. */
    CHECK(!std::atexit([] { getpid() == player ? void() : _exit(0); }));
    if (role == "statics") end_with_statics();
    if (role == "flood") exit_in_a_flood();
    if (role == "handler") exit_in_a_handler();
    if (role == "child") exit_in_a_forked_child();
    if (role == "outage") exit_in_an_outage();
    return 0;
}

static void a_program_ends_cleanly_with_its_events_sent(site *s) {
    Scene scene(s);
    ncs::Consumer consumer = scene.listen();
    Numbers sent;
    for (const char *role : {"statics", "flood", "handler", "child"}) {
        const char *const command[] = {THIS_PROGRAM, role, nullptr};
        const outcome ended = process_run(s, nullptr, command);
        check_that(ended.status == 0, std::string(role) + ": " + ended.err, __LINE__);
        consumer.drain();
        sent.insert(sent.end(), {1, 2});
        check_that(scene.seen.all() == sent, role, __LINE__);
    }
}

static void exit_logs_what_stayed_unsent(site *s) {
    site_start(s);
    const char *const command[] = {THIS_PROGRAM, "outage", nullptr};
    process *program = process_start(s, command);
    process_await_ready(program);
    process_kill(s->service);
    process_close_input(program);
    CHECK(process_wait(program) == 0);
    CHECK(has(process_err(program), "at exit, channel \"lab\" has not accepted 1 of"));
}

/* Real time */

using Realtime = ncs::RealtimeSupplier<Alarm, Reading>;
static_assert(noexcept(std::declval<Realtime>().publish(std::declval<Reading &>())));

/* On a new thread, so that its first call is counted too. */
template <class Message>
static ncs_status publish_at_no_cost(Realtime &supplier, const Message &message,
                                     const ncs::PublishOptions &options = {}) {
    usage cost{};
    ncs_status status = NCS_OK;
    bool explained = false;
    std::thread([&] {
        const usage before = usage_now();
        const ncs::Published result = supplier.publish(message, options);
        supplier.queue_length();
        cost = usage_since(before);
        status = result.status;
        explained = result ? result.number > 0 : *result.error != '\0';
    }).join();
    CHECK(cost.allocations == 0 && cost.locks == 0 && explained);
    return status;
}

static void a_real_time_publish_neither_allocates_nor_locks(site *s) {
    Scene scene(s);
    Notes<ncs::Event> events;
    ncs::Consumer consumer(scene.client, "lab");
    consumer.subscribe_all([&](const ncs::Event &event) { events.add(event); });
    consumer.ready();
    ncs::RealtimeOptions options;
    options.capacity = 4;
    options.max_event_size = 4000;
    options.buffer_size = 1;
    Realtime supplier(scene.client, "lab", options);
    supplier.declare("LAB");
    Reading rich = reading(1), deep;
    rich.set_unit(std::string(2000, 'u'));
    rich.mutable_taken()->set_seconds(1);
    (*rich.mutable_extras())["gain"] = 0.5;
    *rich.add_parts() = reading(2);
    Reading *part = &deep;
    for (int level = 0; level < 70; level++) part = part->add_parts();
    const ncs::PublishOptions full{"LAB", "door", {{"Timeout", 1h}}, {{"antenna", "DV01"}}};

    CHECK(publish_at_no_cost(supplier, rich, full) == NCS_OK);
    CHECK(publish_at_no_cost(supplier, alarm_of("fire")) == NCS_OK);
    CHECK(publish_at_no_cost(supplier, deep) == NCS_TOO_LARGE);
    CHECK(publish_at_no_cost(supplier, alarm_of(std::string(4000, 'x'))) == NCS_TOO_LARGE);
    CHECK(publish_at_no_cost(supplier, Alarm()) == NCS_INVALID);
    CHECK(publish_at_no_cost(supplier, rich, {"", std::string(1, '\0')}) == NCS_INVALID);
    CHECK(publish_at_no_cost(supplier, rich, {"OTHER"}) == NCS_NOT_FOUND);
    supplier.flush();
    consumer.drain();
    CHECK(events.all().size() == 2 && events.all()[0].body == rich.SerializeAsString());
    CHECK(events.all()[0].name == "door" && events.all()[1].type == "lab.Alarm");

    consumer.close();
    process_kill(s->service);
    AWAIT(publish_at_no_cost(supplier, rich) == NCS_FULL);
    CHECK(supplier.stats().rejected == 1 && supplier.stats().accepted == 2);
    CHECK_THROWS(Error, "not accepted", supplier.finish(0s));
    supplier.close();
    CHECK(publish_at_no_cost(supplier, rich) == NCS_CLOSED);
    const Realtime moved = std::move(supplier);
    CHECK(publish_at_no_cost(supplier, rich) == NCS_CLOSED); // NOLINT(bugprone-use-after-move)
}

static void a_full_ring_may_drop_its_oldest(site *s) {
    Scene scene(s);
    ncs::Consumer consumer = scene.listen();
    ncs::RealtimeOptions options;
    options.capacity = 2;
    options.overflow = ncs::Overflow::drop_oldest;
    options.send_interval = 1h;
    Realtime supplier(scene.client, "lab", options);
    std::int64_t last = 0;
    AWAIT(publish_at_no_cost(supplier, reading(++last)) != NCS_OK || supplier.stats().dropped);
    CHECK_THROWS(FullError, "", supplier.flush());
    consumer.drain();
    CHECK(scene.seen.all().back() == last && supplier.stats().rejected == 0);
}

static void code_that_encodes_by_reflection_is_not_for_real_time(site *s) {
    Scene scene(s);
    CHECK_THROWS(InvalidError, "CODE_SIZE",
                 ncs::RealtimeSupplier<lab::Compact>(scene.client, "lab"));
    ncs::Supplier supplier(scene.client, "lab");
    const usage before = usage_now();
    supplier.publish(lab::Compact());
    const usage cost = usage_since(before);
    CHECK(cost.allocations > 0 && cost.locks > 0);
}

int main(int argc, char **argv) try {
    if (argc > 1) return play(argv[1]);
    const CMUnitTest tests[] = {
        EVERY_SITE_TEST(objects_move_while_handlers_run),
        EVERY_SITE_TEST(a_client_lasts_for_its_users_unless_it_is_closed),
        EVERY_SITE_TEST(a_handler_destroys_its_consumer_and_the_last_use_of_its_client),
        EVERY_SITE_TEST(a_callback_destroys_its_supplier_and_the_last_use_of_its_client),
        LOCAL_TEST(a_handler_closes_its_consumer_while_that_is_destroyed),
        LOCAL_TEST(a_destructor_gives_up_on_a_stuck_handler),
        SITE_TEST(a_destructor_logs_what_stayed_unsent_and_close_throws_it),
        SITE_TEST(a_program_ends_cleanly_with_its_events_sent),
        SITE_TEST(exit_logs_what_stayed_unsent),
        SITE_TEST(a_real_time_publish_neither_allocates_nor_locks),
        LOCAL_TEST(a_full_ring_may_drop_its_oldest),
        LOCAL_TEST(code_that_encodes_by_reflection_is_not_for_real_time),
    };
    return RUN_TESTS(tests);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
