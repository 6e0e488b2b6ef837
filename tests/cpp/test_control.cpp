/* Channel patterns, newest values, supplier notices and commands in the C++ client. */
#include "tests/cpp/support.hpp"

#include <filesystem>

using Texts = std::vector<std::string>;
using Change = ncs::SupplierChange;

/* Patterns */

static void a_pattern_or_a_list_gives_each_event_its_channel(site *s) {
    Scene scene(s);
    std::vector<ncs::Consumer<>> consumers;
    consumers.emplace_back(scene.client, "ANT_*");
    consumers.push_back(ncs::Consumer(scene.client, {"ANT_1", "ANT_2"}));
    consumers.emplace_back(scene.client, Texts{"ANT_1", "*_2"});
    Notes<std::string> got;
    for (ncs::Consumer<> &each : consumers) {
        each.subscribe([&](const Reading &read, const ncs::Event &event) {
            got.add(event.channel + "=" + std::to_string(read.number()));
        });
        each.ready();
    }
    std::int64_t number = 0;
    for (const char *channel : {"ANT_1", "ANT_2", "weather"}) {
        ncs::Supplier supplier(scene.client, channel);
        send(supplier, {++number});
    }
    for (ncs::Consumer<> &each : consumers) each.drain();
    CHECK(got.count("ANT_1=1") == 3 && got.count("ANT_2=2") == 3 && got.all().size() == 6);
    CHECK_THROWS(InvalidError, "", ncs::Consumer(scene.client, Texts{}));
}

static void batches_of_several_channels_are_received_and_settled(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options;
    options.polled = true;
    ncs::Consumer<Reading> consumer(scene.client, "ANT_*", options);
    consumer.subscribe();
    consumer.ready();
    ncs::Supplier one(scene.client, "ANT_1"), two(scene.client, "ANT_2");
    send(one, {1, 1});
    send(two, {2, 2});
    for (std::size_t left = 4; left;) {
        const auto batch = consumer.receive_batch(left, patience);
        CHECK(!batch.empty());
        for (const auto &[read, event] : batch)
            CHECK(event.channel == "ANT_" + std::to_string(read.number()));
        batch.acknowledge();
        left -= batch.size();
    }
    CHECK(consumer.stats().handled == 4);
}

static void trouble_names_its_channel_and_stops_no_other(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options;
    options.on_loss = [](const ncs::Loss &loss) { throw std::runtime_error(loss.channel); };
    options.on_state = [](ncs::State state, const std::string &channel, const std::string &) {
        if (state == ncs::State::closed) throw std::runtime_error("closed " + channel);
    };
    ncs::Supplier one(scene.client, "ANT_1"), two(scene.client, "ANT_2");
    ncs::Consumer consumer(scene.client, "ANT_*", options);
    consumer.subscribe([&](const Reading &read) {
        if (read.number() == 1) throw std::runtime_error("stuck");
        scene.seen.add(read.number());
    });
    consumer.ready();
    send(one, {1});
    AWAIT(scene.log->count("a callback failed on channel \"ANT_1\": ANT_1"));
    CHECK(scene.log->count("a handler failed on channel \"ANT_1\": stuck") == 1);
    one.close();
    scene.client.destroy("ANT_1");
    AWAIT(scene.log->count("a callback failed on channel \"ANT_1\": closed ANT_1"));
    send(two, {2});
    AWAIT(scene.seen.all() == Numbers{2});
}

/* Newest values */

static void a_slow_display_gets_the_newest_of_each_name(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options;
    options.latest = true;
    ncs::Consumer display = scene.listen(options);
    display.suspend();
    ncs::Supplier supplier(scene.client, "lab");
    supplier.publish(reading(0), {"", "rare"});
    for (int number = 1; number <= 100; number++) supplier.publish(reading(number), {"", "busy"});
    supplier.flush();
    display.resume();
    display.drain();
    CHECK(scene.seen.all() == Numbers{0, 100});
    CHECK(display.stats().superseded == 99 && display.stats().discarded == 0);
}

static void a_rate_holds_back_all_but_the_first_event_of_a_name(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options;
    options.max_rate = 0.001;
    const ncs::Consumer display = scene.listen(options);
    ncs::Supplier supplier(scene.client, "lab");
    send(supplier, {1});
    AWAIT(scene.seen.all() == Numbers{1});
    send(supplier, {2, 3});
    supplier.publish(reading(4), {"", "other"});
    AWAIT(scene.seen.all() == Numbers{1, 4} && display.stats().superseded == 1);
    options.max_rate = -1;
    CHECK_THROWS(InvalidError, "max_rate", scene.listen(options));
}

/* Supplier notices */

static void a_watchdog_keeps_notices_of_suppliers_and_silences(site *s) {
    site_configure(s, "lab", "Events:\n  lab.Reading:\n    ExpectedInterval: 200ms\n");
    Scene scene(s);
    Notes<ncs::SupplierNotice> notices;
    const auto first = [&](Change kind, const std::string &supplier) {
        std::optional<ncs::SupplierNotice> found;
        const auto look = [&] {
            for (const ncs::SupplierNotice &each : notices.all())
                if (!found && each.kind == kind && each.supplier == supplier) found = each;
            return found.has_value();
        };
        AWAIT(look());
        return *found;
    };
    ncs::ConsumerOptions options;
    options.on_supplier = [&](const ncs::SupplierNotice &notice) { notices.add(notice); };
    ncs::Consumer watchdog(scene.client, {"lab", "weather"}, options);
    watchdog.ready();
    const ncs::SupplierNotice nobody = first(Change::present, "");
    CHECK(nobody.host.empty() && nobody.id.empty() && nobody.pid == 0 && nobody.present == 0);

    const ncs::Time before = std::chrono::system_clock::now();
    ncs::Supplier probe(scene.client, "lab", {"probe"});
    const ncs::SupplierNotice joined = first(Change::joined, "probe");
    CHECK(joined.channel == "lab" && joined.pid == static_cast<std::uint32_t>(getpid()));
    CHECK(!joined.host.empty() && joined.id.size() == 32 && joined.type.empty());
    CHECK(joined.present == 1 && joined.missed == 0 && has(joined.message, "probe"));
    CHECK(joined.time > before - patience && joined.time < before + patience);
    send(probe, {1});
    CHECK(first(Change::silent, "probe").type == "lab.Reading");
    send(probe, {2});
    CHECK(first(Change::resumed, "probe").id == joined.id);
    probe.close();
    CHECK(first(Change::closed, "probe").present == 0);
}

/* Commands */

static ncs::ConsumerOptions responding(std::uint32_t prefetch = 0) {
    ncs::ConsumerOptions options;
    options.respond = true;
    options.prefetch = prefetch;
    return options;
}

template <class Handler>
static ncs::Consumer<> respond(const Scene &scene, Handler handler,
                               ncs::ConsumerOptions options = responding()) {
    ncs::Consumer responder(scene.client, "lab", std::move(options));
    responder.subscribe(std::move(handler));
    responder.ready();
    return responder;
}

static Reading twice(const Reading &asked) {
    return reading(2 * asked.number());
}

static void what_a_handler_returns_is_the_reply(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options = responding();
    options.name = "motor";
    ncs::Consumer responder = respond(scene, twice, options);
    ncs::Supplier caller(scene.client, "lab");
    CHECK(caller.request<Reading>(reading(21), patience).number() == 42);
    const ncs::Event unparsed = caller.request(reading(4));
    CHECK(unparsed.type == "lab.Reading" && unparsed.supplier == "motor");
    CHECK(has(unparsed.body_json(), "\"8\""));

    responder.subscribe(
        [](const Alarm &, const ncs::Event &event) { return alarm_of(event.name); });
    for (const char *name : {"door", "lid"})
        CHECK(caller.request<Alarm>(alarm_of("?"), patience, {"", name}).text() == name);
    responder.subscribe([](const ncs::Batch<Reading> &batch) { return twice(batch[0].message); });
    CHECK(caller.request<Reading>(reading(5)).number() == 10);
    responder.subscribe([](const Reading &) {});
    CHECK(!caller.request<Reading>(reading(1)).has_number());
    CHECK(caller.request(Reading()).type == NCS_EMPTY_REPLY);
    CHECK_THROWS(InvalidError, "must return",
                 responder.subscribe([](const Reading &) { return 1; }));
}

static void opaque_bodies_go_both_ways(site *s) {
    Scene scene(s);
    ncs::Consumer responder(scene.client, "lab", responding());
    responder.subscribe_all([](const ncs::Event &request) {
        const std::string doubled = request.body + request.name + request.body;
        request.reply_bytes("Echo", doubled.data(), doubled.size());
    });
    responder.subscribe_matching("Count", [](const ncs::Event &request) {
        return reading(static_cast<std::int64_t>(request.body.size()));
    });
    responder.ready();
    ncs::Supplier caller(scene.client, "lab");
    const ncs::Event reply = caller.request_bytes("Raw", "a\0", 2, patience, {"", "-"});
    CHECK(reply.type == "Echo" && reply.body == std::string("a\0-a\0", 5));
    CHECK(caller.request_bytes_async("Raw", nullptr, 0).get().body.empty());
    CHECK(caller.request_bytes_async<Reading>("Count", "abc", 3).get().number() == 3);
    CHECK_THROWS(MaybeBegunError, "not a lab.Reading", caller.request_bytes<Reading>("Raw", "", 0));
    CHECK_THROWS(InvalidError, "forever", caller.request_bytes("Raw", "", 0, ncs::forever));
    const std::string large(5 << 20, 'x');
    CHECK_THROWS(RequestFailedError, "8 MiB",
                 caller.request_bytes("Raw", large.data(), large.size()));
}

static void an_exception_is_an_error_reply_and_no_retry(site *s) {
    Scene scene(s);
    const ncs::Consumer responder = respond(scene, [&](const Reading &asked) {
        scene.seen.add(asked.number());
        if (asked.number() == 1) throw std::runtime_error("the brake is on");
        if (asked.number() == 2) throw ncs::Retry("busy", 1ms);
        if (asked.number() == 3) throw ncs::Reject("too low");
        if (asked.number() == 4) return Alarm();
        return alarm_of(std::string(asked.number() == 5 ? 9 << 20 : 1, 'x'));
    });
    ncs::Supplier caller(scene.client, "lab");
    std::int64_t number = 0;
    for (const char *reason : {"the brake is on", "busy", "too low", "not set: text", "8 MiB"})
        CHECK_THROWS(RequestFailedError, reason, caller.request(reading(++number)));
    CHECK(caller.request<Alarm>(reading(6)).text() == "x");
    CHECK(scene.seen.all() == Numbers{1, 2, 3, 4, 5, 6} && responder.stats().handler_errors == 3);
}

static void a_reply_that_would_be_misread_is_refused(site *s) {
    Scene scene(s);
    google::protobuf::FileDescriptorSet set;
    Alarm::descriptor()->file()->dependency(0)->CopyTo(set.add_file());
    google::protobuf::FileDescriptorProto *file = set.add_file();
    Alarm::descriptor()->file()->CopyTo(file);
    file->mutable_message_type(Reading::descriptor()->index())
        ->mutable_field(0)
        ->set_type(google::protobuf::FieldDescriptorProto::TYPE_DOUBLE);
    const std::string schema = set.SerializeAsString();
    ncs_type *other = nullptr;
    CHECK(!ncs_type_from_descriptor_set(schema.data(), schema.size(), "lab.Reading", &other));
    const auto owner = ncs::detail::own(other);

    ncs_consumer_options options{};
    options.size = sizeof options;
    options.respond = true;
    ncs_consumer *responder = nullptr;
    const auto answer = [](const ncs_event *request, void *type) {
        ncs_event_reply_bytes(request, static_cast<ncs_type *>(type), "\01112345678", 9);
    };
    CHECK(!ncs_consumer_open(site_client(s, nullptr), "lab", &options, &responder));
    CHECK(!ncs_subscribe_all(responder, answer, other, nullptr) && !ncs_consumer_ready(responder));
    ncs::Supplier caller(scene.client, "lab");
    CHECK_THROWS(MaybeBegunError, "not a lab.Alarm", caller.request<Alarm>(reading(1)));
    CHECK_THROWS(MaybeBegunError, "conflicts",
                 await_failure(caller.request_async<Reading>(reading(1))));
}

static void a_caller_learns_whether_a_request_was_begun(site *s) {
    Scene scene(s);
    ncs::Supplier caller(scene.client, "lab");
    CHECK_THROWS(NotBegunError, "responder", caller.request(reading(1)));
    CHECK_THROWS(InvalidError, "forever", caller.request(reading(1), ncs::forever));
    CHECK_THROWS(InvalidError, "above 0", caller.request_async(reading(1), 0s));
    CHECK_THROWS(InvalidError, "not set: text", caller.request_async(Alarm()));

    Notes<ncs::Event> held;
    ncs::ConsumerOptions options = responding();
    options.explicit_ack = true;
    const auto hold = [&](const Reading &, const ncs::Event &event) { held.add(event); };
    ncs::Consumer responder = respond(scene, hold, options);
    std::future<Reading> begun = caller.request_async<Reading>(reading(1));
    AWAIT(held.all().size() == 1);
    CHECK_THROWS(NotBegunError, "timeout", caller.request(reading(2), 50ms));
    responder.close();
    CHECK_THROWS(MaybeBegunError, "may have been begun", await_failure(std::move(begun)));
    held.all()[0].reply(reading(1));
}

static void in_an_outage_the_future_tells_that_nothing_was_begun(site *s) {
    Scene scene(s);
    std::atomic<bool> away{false};
    ncs::SupplierOptions options;
    options.on_state = [&](ncs::State, const std::string &, const std::string &) { away = true; };
    ncs::Supplier caller(scene.client, "lab", options);
    process_kill(s->service);
    AWAIT(away.load());
    std::future<ncs::Event> reply = caller.request_async(reading(1));
    CHECK_THROWS(NotBegunError, "not begun", await_failure(std::move(reply)));
}

static std::ptrdiff_t count_threads() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

static void many_futures_need_no_threads_and_are_answered_in_any_order(site *s) {
    constexpr int count = 100;
    Scene scene(s);
    Notes<ncs::Received<Reading>> held;
    ncs::ConsumerOptions options = responding(count);
    options.explicit_ack = true;
    const ncs::Consumer responder = respond(
        scene,
        [&](const Reading &asked, const ncs::Event &event) {
            held.add({asked, event});
        },
        options);
    ncs::Supplier caller(scene.client, "lab");
    std::vector<std::future<Reading>> replies;
    replies.push_back(caller.request_async<Reading>(reading(0)));
    const std::ptrdiff_t threads = count_threads();
    for (int i = 1; i < count; i++) replies.push_back(caller.request_async<Reading>(reading(i)));
    AWAIT(held.all().size() == count);
    CHECK(count_threads() <= threads && replies[0].wait_for(0s) == std::future_status::timeout);

    const auto requests = held.all();
    for (int i = count - 1; i > 0; i--) requests[i].event.reply(twice(requests[i].message));
    for (int i = 1; i < count; i++) CHECK(replies[i].get().number() == 2 * i);
    caller.close();
    CHECK_THROWS(MaybeBegunError, "", await_failure(std::move(replies[0])));
}

static void a_polled_responder_replies_once(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options = responding();
    options.polled = true;
    ncs::Consumer<Reading> responder(scene.client, "lab", options);
    responder.subscribe();
    responder.ready();
    ncs::Supplier caller(scene.client, "lab");
    std::future<Reading> reply = caller.request_async<Reading>(reading(3));
    const auto batch = responder.receive_batch(10, patience);
    CHECK(batch.size() == 1 && batch[0].event.is_request);
    CHECK_THROWS(InvalidError, "not set: text", batch[0].event.reply(Alarm()));
    batch[0].event.reply(twice(batch[0].message));
    batch[0].event.reply(reading(0));
    CHECK(reply.get().number() == 6);

    reply = caller.request_async<Reading>(reading(4));
    CHECK(responder.receive_batch(1, patience).size() == 1);
    CHECK_THROWS(RequestFailedError, "dropped", await_failure(std::move(reply)));
}

static void a_handler_that_closes_its_responder_sends_no_false_reply(site *s) {
    Scene scene(s);
    ncs::Supplier caller(scene.client, "lab");
    for (bool replies_first : {true, false}) {
        std::promise<ncs::Consumer<>> handed;
        auto stop = [replies_first, own = handed.get_future()](const Reading &asked,
                                                               const ncs::Event &event) mutable {
            if (replies_first) event.reply(twice(asked));
            own.get().close();
            return asked;
        };
        handed.set_value(respond(scene, std::move(stop)));
        if (replies_first)
            CHECK(caller.request<Reading>(reading(1)).number() == 2);
        else
            CHECK_THROWS(RequestFailedError, "before it replied", caller.request(reading(1)));
    }
}

static void an_ordinary_consumer_sees_requests_and_cannot_reply(site *s) {
    Scene scene(s);
    const ncs::Consumer responder = respond(scene, twice);
    ncs::Consumer archive(scene.client, "lab");
    archive.subscribe([&](const Reading &read, const ncs::Event &event) {
        CHECK_THROWS(InvalidError, "respond", event.reply(read));
        scene.seen.add(event.is_request ? -read.number() : read.number());
        return Alarm();
    });
    archive.ready();
    ncs::Supplier caller(scene.client, "lab");
    CHECK(caller.request<Reading>(reading(1)).number() == 2);
    send(caller, {2});
    archive.drain();
    CHECK(scene.seen.all() == Numbers{-1, 2} && archive.stats().handled == 2);
}

int main() try {
    const CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_pattern_or_a_list_gives_each_event_its_channel),
        SITE_TEST(batches_of_several_channels_are_received_and_settled),
        SITE_TEST(trouble_names_its_channel_and_stops_no_other),
        EVERY_SITE_TEST(a_slow_display_gets_the_newest_of_each_name),
        SITE_TEST(a_rate_holds_back_all_but_the_first_event_of_a_name),
        EVERY_SITE_TEST(a_watchdog_keeps_notices_of_suppliers_and_silences),
        EVERY_SITE_TEST(what_a_handler_returns_is_the_reply),
        EVERY_SITE_TEST(opaque_bodies_go_both_ways),
        SITE_TEST(an_exception_is_an_error_reply_and_no_retry),
        SITE_TEST(a_reply_that_would_be_misread_is_refused),
        SITE_TEST(a_caller_learns_whether_a_request_was_begun),
        SITE_TEST(in_an_outage_the_future_tells_that_nothing_was_begun),
        EVERY_SITE_TEST(many_futures_need_no_threads_and_are_answered_in_any_order),
        SITE_TEST(a_polled_responder_replies_once),
        SITE_TEST(a_handler_that_closes_its_responder_sends_no_false_reply),
        SITE_TEST(an_ordinary_consumer_sees_requests_and_cannot_reply),
    };
    return RUN_TESTS(tests);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
