/* Batch handlers and batch receiving in the C++ client. */
#include "tests/cpp/support.hpp"

using Readings = ncs::Batch<Reading>;
using Batches = std::vector<Numbers>;

static Numbers numbers_in(const Readings &batch) {
    Numbers numbers;
    for (const auto &[got, event] : batch) numbers.push_back(got.number());
    return numbers;
}

static ncs::SubscribeOptions batches_of(std::size_t most, ncs::Timeout wait = ncs::forever) {
    ncs::SubscribeOptions options;
    options.max_batch = most;
    options.max_wait = wait;
    return options;
}

static ncs::ConsumerOptions polled(ncs::ConsumerOptions options = Archive::durable()) {
    options.polled = true;
    return options;
}

static void a_batch_waits_until_it_is_full_or_due(site *s) {
    Scene scene(s);
    Notes<Numbers> batches;
    const auto note = [&](const Readings &batch) { batches.add(numbers_in(batch)); };
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer consumer(scene.client, "lab");
    consumer.subscribe(note, batches_of(3));
    consumer.ready();
    for (std::int64_t number = 1; number <= 6; number++) send(supplier, {number});
    AWAIT(batches.all() == Batches{{1, 2, 3}, {4, 5, 6}});
    consumer.subscribe(note, batches_of(3, 10ms));
    send(supplier, {7});
    AWAIT(consumer.stats().handled == 7);
    CHECK(batches.all().back() == Numbers{7});
}

static void only_the_channel_lowers_the_size_of_a_batch(site *s) {
    site_configure(s, "small", "MaximumBatchSize: 2\nPacingInterval: 10ms\n");
    Scene scene(s);
    for (const auto &[channel, size] : {std::pair{"lab", 1500U}, std::pair{"small", 2U}}) {
        Notes<Readings> batches;
        ncs::Consumer consumer(scene.client, channel);
        consumer.subscribe([&](const Readings &batch) { batches.add(batch); }, batches_of(1500));
        consumer.ready();
        ncs::Supplier supplier(scene.client, channel);
        send(supplier, Numbers(size, 7));
        consumer.drain();
        const Readings batch = batches.all().at(0);
        CHECK(batch.size() == size && batch.position() == batch[size - 1].event.position);
    }
    CHECK_THROWS(InvalidError, "no position", Readings().position());
}

static void an_exception_retries_the_batch_but_for_its_rejects(site *s) {
    Archive scene(s);
    Notes<Numbers> batches;
    send(scene.supplier, {1, 2, 3});
    ncs::Consumer consumer(scene.client, "lab", Archive::durable());
    consumer.subscribe(
        [&](const Readings &batch) {
            batches.add(numbers_in(batch));
            if (batch[0].event.deliveries > 1) return;
            batch[1].event.reject("nonsense");
            throw std::runtime_error("no disk");
        },
        batches_of(3));
    consumer.ready();
    AWAIT(consumer.stats().failed == 3);
    send(scene.supplier, {4});
    consumer.drain();
    CHECK(batches.all() == Batches{{1, 2, 3}, {1, 3, 4}});
    CHECK(consumer.stats().handled == 3 && consumer.stats().handler_errors == 1);
    CHECK(has(scene.dead(), "nonsense") && !has(scene.dead(), "no disk"));
}

static void a_batch_leaves_out_a_body_that_does_not_parse(site *s) {
    Archive scene(s);
    Notes<Numbers> batches;
    send_one_unreadable(s);
    ncs::Consumer consumer(scene.client, "lab", Archive::durable());
    consumer.subscribe([&](const Readings &got) { batches.add(numbers_in(got)); }, batches_of(3));
    consumer.ready();
    consumer.drain();
    CHECK(batches.all() == Batches{{1, 3}} && has(scene.dead(), "does not parse"));
}

static void a_batch_of_any_type_is_held_and_settled_later(site *s) {
    Archive scene(s);
    Notes<ncs::Batch<>> held;
    ncs::ConsumerOptions options = Archive::durable();
    options.explicit_ack = true;
    ncs::Consumer consumer(scene.client, "lab", options);
    consumer.subscribe_all([&](ncs::Batch<> batch) { held.add(std::move(batch)); }, batches_of(2));
    consumer.ready();
    send(scene.supplier, {1, 2, 3});
    scene.supplier.publish(alarm_of("door"));
    AWAIT(held.all().size() == 2);
    CHECK(held.all()[1].back().type == "lab.Alarm" && consumer.stats().handled == 0);
    held.all()[1].acknowledge();
    consumer.close();
    options = Archive::durable();
    options.resubscribe = true;
    CHECK(scene.owed(options) == Numbers{1, 2});
}

static void a_received_batch_is_handled_only_when_it_is_acknowledged(site *s) {
    Archive scene(s);
    ncs::Consumer<Reading> consumer(scene.client, "lab", polled());
    consumer.subscribe();
    consumer.ready();
    CHECK(consumer.receive_batch(3, 0s).empty());
    send(scene.supplier, {1, 2, 3, 4});
    try {
        const Readings batch = consumer.receive_batch(3);
        CHECK(numbers_in(batch) == Numbers{1, 2, 3});
        throw std::runtime_error("no disk");
    } catch (const std::runtime_error &) {
        CHECK(consumer.stats().handled == 0);
    }
    const Readings batch = consumer.receive_batch(3);
    CHECK(numbers_in(batch) == Numbers{1, 2, 3} && batch[0].event.deliveries == 2);
    batch[1].event.reject("nonsense");
    batch.acknowledge();
    CHECK(consumer.stats().handled == 2);
    Readings last;
    AWAIT(!(last = consumer.receive_batch(3, 10ms)).empty());
    CHECK(numbers_in(last) == Numbers{4});
    consumer.close();
    CHECK_THROWS(ClosedError, "closed", (void)consumer.receive_batch(1));
    site_restart_service(s);
    CHECK(scene.owed() == Numbers{4} && has(scene.dead(), "nonsense"));
}

static void receiving_leaves_out_a_body_that_does_not_parse(site *s) {
    Archive scene(s);
    send_one_unreadable(s);
    ncs::Consumer consumer(scene.client, "lab", polled());
    consumer.subscribe<Reading>();
    consumer.ready();
    const Readings batch = consumer.receive_batch<Reading>(3);
    CHECK(numbers_in(batch) == Numbers{1, 3});
    batch.acknowledge();
    consumer.close();
    CHECK(scene.owed().empty() && has(scene.dead(), "does not parse"));
}

static void a_wrong_way_to_receive_is_refused(site *s) {
    Scene scene(s);
    ncs::Supplier supplier(scene.client, "lab");
    ncs::Consumer called(scene.client, "lab");
    CHECK_THROWS(InvalidError, "needs one", called.subscribe<Reading>());
    CHECK_THROWS(InvalidError, "polled", (void)called.receive_batch(1));
    ncs::ConsumerOptions options = polled({});
    options.max_deliveries = 2;
    ncs::Consumer consumer(scene.client, "lab", options);
    CHECK_THROWS(InvalidError, "no handler", consumer.subscribe([](const Reading &) {}));
    consumer.subscribe_all();
    consumer.ready();
    send(supplier, {1, 2});
    CHECK_THROWS(InvalidError, "Batch<>", (void)consumer.receive_batch<Alarm>(2));
    const ncs::Batch<> batch = consumer.receive_batch(2);
    CHECK(batch.size() == 2 && batch[0].body == reading(1).SerializeAsString());
}

int main() {
    const CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_batch_waits_until_it_is_full_or_due),
        SITE_TEST(only_the_channel_lowers_the_size_of_a_batch),
        SITE_TEST(an_exception_retries_the_batch_but_for_its_rejects),
        SITE_TEST(a_batch_leaves_out_a_body_that_does_not_parse),
        SITE_TEST(a_batch_of_any_type_is_held_and_settled_later),
        SITE_TEST(a_received_batch_is_handled_only_when_it_is_acknowledged),
        SITE_TEST(receiving_leaves_out_a_body_that_does_not_parse),
        LOCAL_TEST(a_wrong_way_to_receive_is_refused),
    };
    return RUN_TESTS(tests);
}
