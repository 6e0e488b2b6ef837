/* History queries, and the time of acceptance. */
#include "tests/cpp/support.hpp"

static Numbers numbers(ncs::History<Reading> history) {
    Numbers got;
    for (const auto &[message, event] : history) got.push_back(message.number());
    return got;
}

static std::vector<ncs::Event> events(ncs::History<> history) {
    return {history.begin(), history.end()};
}

static void events_are_as_a_consumer_got_them(site *s) {
    Archive archive(s);
    Notes<ncs::Event> heard;
    ncs::Consumer consumer(archive.client, "lab");
    consumer.subscribe_all([&](const ncs::Event &event) { heard.add(event); });
    consumer.ready();
    archive.supplier.publish(alarm_of("hot"), {"optics", "first", {}, {{"level", 2}}});
    send(archive.supplier, {1});
    consumer.drain();
    const std::vector<ncs::Event> live = heard.all(), past = events({archive.client, "lab"});
    const auto fields = [](const ncs::Event &e) {
        return std::make_tuple(e.channel, e.domain, e.type, e.name, e.supplier, e.time, e.accepted,
                               e.count, e.position, e.data.size(), e.body_json());
    };
    CHECK(past.size() == 2 && fields(past[0]) == fields(live.at(0)));
    CHECK(fields(past[1]) == fields(live.at(1)));
    CHECK(past[0].time < past[0].accepted && past[0].accepted < std::chrono::system_clock::now());
    CHECK_THROWS(InvalidError, "no consumer", past[0].acknowledge());
}

static void each_option_narrows_the_answer(site *s) {
    site_configure(s, "lab", "EventReliability: Persistent\nRetention: 1h\nKeepLast: true\n");
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    supplier.publish(alarm_of("hot"), {"optics"});
    for (std::int64_t number = 1; number <= 5; number++) send(supplier, {number});
    const std::vector<ncs::Event> all = events({scene.client, "lab"});
    ncs::HistoryOptions options;
    const auto query = [&] { return numbers({scene.client, "lab", std::exchange(options, {})}); };
    options.from = all.at(2).accepted;
    options.until = all.at(4).accepted;
    CHECK(query() == Numbers{2, 3});
    options.until = ncs::Time();
    CHECK(query().empty());
    options.after = all[1].position;
    options.before = all[3].position;
    CHECK(query() == Numbers{2});
    options.filter = "$.number < 5";
    options.last = 2;
    CHECK(query() == Numbers{3, 4});
    options.kept = true;
    CHECK(query() == Numbers{5});
    options.domain = "optics";
    CHECK(query().empty());
    options.type = "*.Alarm";
    CHECK(events({scene.client, "lab", options}).size() == 1);
    CHECK_THROWS(InvalidError, "not both", query());
    CHECK_THROWS(NotFoundError, "nowhere", ncs::History(scene.client, "nowhere"));
}

static void what_the_answer_lacks_is_told_or_logged(site *s) {
    Archive archive(s);
    const ncs::Supplier fleeting(archive.client, "fleeting");
    send_one_unreadable(s);
    std::vector<ncs::Loss> losses;
    ncs::HistoryOptions options;
    options.on_loss = [&](const ncs::Loss &loss) { losses.push_back(loss); };
    CHECK(numbers({archive.client, {"lab", "fleeting"}, options}) == Numbers{1, 3});
    CHECK(losses.size() == 2);
    CHECK(losses[0].reason == ncs::LossReason::gap && losses[0].channel == "fleeting");
    CHECK(losses[1].reason == ncs::LossReason::unreadable && losses[1].count == 1);
    CHECK(numbers({archive.client, "lab"}) == Numbers{1, 3});
    CHECK(archive.log->count(losses[1].message) == 1);
    CHECK_THROWS(UnsupportedError, "fleeting", ncs::History(archive.client, "fleeting"));
}

static void a_class_that_would_misread_gets_a_loss_and_no_events(site *s) {
    Scene scene(Archive::persistent(s));
    google::protobuf::FileDescriptorSet set;
    std::set<const void *> added;
    ncs::detail::add_file(Reading::descriptor()->file(), added, set);
    set.mutable_file()->rbegin()->mutable_message_type(0)->mutable_field(0)->set_type(
        google::protobuf::FieldDescriptorProto::TYPE_SINT64);
    const std::string bytes = set.SerializeAsString();
    ncs_type *other = nullptr;
    CHECK(!ncs_type_from_descriptor_set(bytes.data(), bytes.size(), "lab.Reading", &other));
    const auto owner = ncs::detail::own(other);
    ncs_supplier *raw = open_supplier(site_client(s, nullptr), "lab", nullptr, nullptr);
    for (int i = 0; i < 2; i++) CHECK(!ncs_publish_bytes(raw, other, "\010\001", 2, nullptr));
    CHECK(!ncs_flush(raw, PATIENCE_MS));
    CHECK(numbers({scene.client, "lab"}).empty());
    CHECK(scene.log->count("lacks 2 of its events") == 1 && scene.log->count("number") == 1);
}

static void a_query_goes_on_after_a_break_and_ends_when_it_is_closed(site *s) {
    Archive archive(s);
    send(archive.supplier, {1, 2, 3, 4});
    ncs::History<Reading> history(archive.client, "lab");
    CHECK(history.begin()->message.number() == 1);
    auto second = history.begin();
    CHECK((*second++).message.number() == 2 && second->message.number() == 3);
    history.close();
    CHECK(++second == history.end());
}

static void a_wait_fails_on_an_interrupt_or_a_closed_client(site *s) {
    constexpr std::uint64_t count = 8; /* more than one answer of the service holds */
    Archive archive(s);
    const std::string frame(1 << 19, 'x');
    for (std::uint64_t i = 0; i < count; i++)
        archive.supplier.publish_bytes("Frame", frame.data(), frame.size());
    archive.supplier.flush();
    ncs::History history(archive.client, "lab");
    std::uint64_t got = 0;
    const auto read = [&] {
        for (const ncs::Event &event : history) CHECK(event.count == ++got);
    };
    process_freeze(s->service);
    std::future<void> reading = std::async(std::launch::async, read);
    while (reading.wait_for(10ms) != std::future_status::ready) archive.client.interrupt();
    process_thaw(s->service);
    CHECK_THROWS(InterruptedError, "", await_failure(std::move(reading)));
    read();
    CHECK(got == count);

    ncs::History orphan(archive.client, "lab");
    archive.client.close();
    CHECK_THROWS(ClosedError, "", events(std::move(orphan)));
}

int main() {
    const CMUnitTest tests[] = {
        SITE_TEST(events_are_as_a_consumer_got_them),
        SITE_TEST(each_option_narrows_the_answer),
        SITE_TEST(what_the_answer_lacks_is_told_or_logged),
        SITE_TEST(a_class_that_would_misread_gets_a_loss_and_no_events),
        SITE_TEST(a_query_goes_on_after_a_break_and_ends_when_it_is_closed),
        SITE_TEST(a_wait_fails_on_an_interrupt_or_a_closed_client),
    };
    return RUN_TESTS(tests);
}
