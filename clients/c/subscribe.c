/* The public calls that change what a consumer gets: subscriptions, filters and suspension. */
#include "clients/c/consumer/consumer.h"

ncs_status ncs_subscribe(ncs_consumer *consumer, const ProtobufCMessageDescriptor *descriptor,
                         ncs_handler_fn *handler, void *user,
                         const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(descriptor);
    if (!consumer->options.polled) REQUIRE(handler);
    return selection_subscribe(&consumer->selection, descriptor, NULL, handler, NULL, user,
                               options);
}

ncs_status ncs_subscribe_bytes(ncs_consumer *consumer, const char *type, ncs_handler_fn *handler,
                               void *user, const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(type);
    if (!consumer->options.polled) REQUIRE(handler);
    return selection_subscribe(&consumer->selection, NULL, type, handler, NULL, user, options);
}

ncs_status ncs_subscribe_batch(ncs_consumer *consumer, const ProtobufCMessageDescriptor *descriptor,
                               ncs_batch_fn *handler, void *user,
                               const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(descriptor);
    if (!consumer->options.polled) REQUIRE(handler);
    return selection_subscribe(&consumer->selection, descriptor, NULL, NULL, handler, user,
                               options);
}

ncs_status ncs_subscribe_bytes_batch(ncs_consumer *consumer, const char *type,
                                     ncs_batch_fn *handler, void *user,
                                     const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(type);
    if (!consumer->options.polled) REQUIRE(handler);
    return selection_subscribe(&consumer->selection, NULL, type, NULL, handler, user, options);
}

ncs_status ncs_subscribe_all(ncs_consumer *consumer, ncs_handler_fn *handler, void *user,
                             const ncs_subscribe_options *options) {
    return ncs_subscribe_bytes(consumer, "*", handler, user, options);
}

ncs_status ncs_unsubscribe(ncs_consumer *consumer, const char *type, const char *domain) {
    REQUIRE(consumer);
    REQUIRE(type);
    return selection_unsubscribe(&consumer->selection, type, domain);
}

ncs_status ncs_filter_add(ncs_consumer *consumer, const char *type, const char *domain,
                          const char *expression, uint64_t *id) {
    REQUIRE(consumer);
    REQUIRE(type);
    return selection_add_filter(&consumer->selection, type, domain, expression, id);
}

ncs_status ncs_filter_remove(ncs_consumer *consumer, uint64_t id) {
    REQUIRE(consumer);
    return selection_remove_filter(&consumer->selection, id);
}

ncs_status ncs_consumer_ready(ncs_consumer *consumer) {
    REQUIRE(consumer);
    return selection_set_ready(&consumer->selection);
}

ncs_status ncs_consumer_suspend(ncs_consumer *consumer) {
    REQUIRE(consumer);
    return selection_set_suspended(&consumer->selection, true);
}

ncs_status ncs_consumer_resume(ncs_consumer *consumer) {
    REQUIRE(consumer);
    return selection_set_suspended(&consumer->selection, false);
}
