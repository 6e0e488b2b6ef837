/* Large bodies in the C++ client: borrowed buffers and views. */
#include <cstring>
#include <fstream>

#include "tests/cpp/support.hpp"

constexpr std::size_t frame_size = std::size_t{2} << 20;

static_assert(!std::is_copy_constructible_v<ncs::Buffer>);
static_assert(std::is_same_v<decltype(ncs::View().data()), const std::uint8_t *>);

static std::string picture(int number) {
    std::string bytes(frame_size, static_cast<char>(number));
    return bytes.replace(0, 5, "first").replace(frame_size - 4, 4, "last");
}

template <class Bytes> static bool shows(const Bytes &bytes, int number) {
    return bytes.size() == frame_size && !memcmp(bytes.data(), picture(number).data(), frame_size);
}

static ncs::Buffer expose(ncs::Supplier<> &supplier, int number) {
    ncs::Buffer frame = supplier.borrow(frame_size);
    memcpy(frame.data(), picture(number).data(), frame.size());
    supplier.publish_buffer("camera.frame", frame, {"", "dark"});
    supplier.flush();
    return frame;
}

/* The inode of the shared memory at that address, or "". */
static std::string shared_file(const void *address) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        std::uintptr_t start = 0, end = 0, at = reinterpret_cast<std::uintptr_t>(address);
        std::string word;
        char dash = 0;
        std::istringstream(line) >> std::hex >> start >> dash >> end >> word >> word >> word >>
            word;
        if (start <= at && at < end && has(line, "memfd:ncs-frame")) return word;
    }
    return "";
}

static bool shares() {
    const char *transport = getenv("NCS_TEST_TRANSPORT");
    return !transport || strcmp(transport, "tcp") != 0;
}

static ncs::SubscribeOptions views() {
    ncs::SubscribeOptions options;
    options.view = true;
    return options;
}

static void every_kind_of_consumer_views_the_suppliers_own_memory(site *s) {
    Scene scene(s);
    Notes<ncs::Event> got;
    std::vector<ncs::Consumer<>> consumers;
    ncs::ConsumerOptions options;
    for (bool explicit_ack : {false, true}) {
        options.explicit_ack = explicit_ack;
        consumers.emplace_back(scene.client, "lab", options)
            .subscribe_all([&](const ncs::Event &event) { got.add(event); }, views());
        consumers.emplace_back(scene.client, "lab", options)
            .subscribe_all([&](const ncs::Batch<> &batch) { got.add(batch[0]); }, views());
    }
    options.polled = true;
    consumers.emplace_back(scene.client, "lab", options).subscribe_all(nullptr, views());
    for (ncs::Consumer<> &each : consumers) each.ready();
    ncs::Supplier supplier(scene.client, "lab");
    const ncs::Buffer frame = expose(supplier, 1);
    got.add(consumers.back().receive_batch(1)[0]);
    AWAIT(got.all().size() == consumers.size());
    CHECK(!shared_file(frame.data()).empty());
    for (const ncs::Event &event : got.all()) {
        CHECK(shows(event.view, 1) && event.body.empty() && event.name == "dark");
        CHECK(!shares() || shared_file(event.view.data()) == shared_file(frame.data()));
    }
}

static void only_the_subscription_that_asks_gets_views(site *s) {
    Scene scene(s);
    ncs::ConsumerOptions options;
    options.polled = true;
    ncs::Consumer consumer(scene.client, "lab", options);
    consumer.subscribe_all();
    consumer.subscribe_matching("note", nullptr, views());
    consumer.ready();
    ncs::Supplier supplier(scene.client, "lab");
    CHECK(supplier.publish_bytes("camera.frame", picture(1).data(), frame_size) == 1);
    supplier.publish_bytes("note", "abc", 3);
    const ncs::Batch<> batch = consumer.receive_batch(2);
    CHECK(batch.size() == 2 && shows(batch[0].body, 1) && batch[0].view.empty());
    CHECK(std::string(batch[1].view.begin(), batch[1].view.end()) == "abc");
    CHECK(batch[1].body.empty() && batch[1].body_json() == "\"YWJj\"");
}

static void kept_bytes_outlast_later_frames_and_closing(site *s) {
    ncs::Buffer borrowed;
    ncs::View viewed;
    int right = 0;
    {
        Scene scene(s);
        ncs::Consumer consumer(scene.client, "lab");
        consumer.subscribe_all(
            [&](const ncs::Event &event) {
                if (event.count == 2) viewed = event.view;
                right += shows(event.view, static_cast<int>(event.count));
            },
            views());
        consumer.ready();
        ncs::Supplier supplier(scene.client, "lab");
        borrowed = expose(supplier, 1);
        for (int number = 2; number <= 42; number++) {
            expose(supplier, number);
            consumer.drain();
        }
    }
    CHECK(right == 42 && shows(borrowed, 1) && shows(viewed, 2));
}

static void memory_is_reused_when_the_views_are_dropped(site *s) {
    Scene scene(s);
    ncs::Consumer consumer(scene.client, "lab");
    consumer.subscribe_all([](const ncs::Event &) {}, views());
    consumer.ready();
    ncs::Supplier supplier(scene.client, "lab");
    const std::string first = shared_file(expose(supplier, 1).data());
    CHECK(!first.empty());
    consumer.drain();
    /* The memory that was lent last is lent first, so each look takes two buffers. */
    const auto is_lent = [&] {
        const ncs::Buffer one = supplier.borrow(frame_size), two = supplier.borrow(frame_size);
        return shared_file(one.data()) == first || shared_file(two.data()) == first;
    };
    AWAIT(is_lent());
}

static void misuse_is_refused_with_its_cause(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab"), other(scene.client, "lab");
    const ncs::Buffer frame = supplier.borrow(frame_size);
    CHECK_THROWS(InvalidError, "has been published", other.publish_buffer("a", expose(other, 1)));
    CHECK_THROWS(InvalidError, "not borrowed from this", other.publish_buffer("a", frame));
    CHECK_THROWS(InvalidError, "never borrowed", supplier.publish_buffer("a", ncs::Buffer()));
    CHECK_THROWS(InvalidError, "a b", supplier.publish_buffer("a b", frame));
    CHECK(supplier.max_event_size() == std::size_t{64} << 20);
    CHECK_THROWS(TooLargeError, "64 MiB", (void)supplier.borrow(supplier.max_event_size() + 1));
    CHECK(supplier.publish_buffer("a", frame) == 1);
    supplier.close();
    CHECK_THROWS(ClosedError, "", (void)supplier.borrow(frame_size));
}

int main() {
    const CMUnitTest tests[] = {
        SITE_TEST(every_kind_of_consumer_views_the_suppliers_own_memory),
        EVERY_SITE_TEST(only_the_subscription_that_asks_gets_views),
        EVERY_SITE_TEST(kept_bytes_outlast_later_frames_and_closing),
        EVERY_SITE_TEST(memory_is_reused_when_the_views_are_dropped),
        SITE_TEST(misuse_is_refused_with_its_cause),
    };
    return RUN_TESTS(tests);
}
