/* Subscribing, and getting events in handlers or in batches. */
#ifndef NCS_CONSUMER_HPP
#define NCS_CONSUMER_HPP

#include <ncs/client.hpp>
#include <ncs/subscription.hpp>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace ncs {

/* Checks a filter's syntax, with no client. InvalidError names the column of a mistake. */
inline void check_filter(const std::string &expression) {
    detail::check(ncs_filter_check(detail::text(expression)));
}

/* Handles the listed types on its channels, or any type if none is listed. Handlers run one at a
 * time on a thread of its own. An exception from one asks for a retry; see Retry and Reject. For a
 * responder an exception is an error reply, and a message that the handler returns is the reply. */
template <class... Messages> class Consumer : public detail::Owner<detail::ConsumerCore> {
    using Only = std::conditional_t<sizeof...(Messages) == 1,
                                    typename detail::FirstNamed<Messages...>::type, void>;

  public:
    explicit Consumer(const Channels &channels, ConsumerOptions options = {})
        : Consumer(Client::shared(), channels, std::move(options)) {
    }
    Consumer(const Client &client, const Channels &channels, ConsumerOptions options = {})
        : Owner(client, channels.text) {
        ncs_consumer_options chosen{};
        chosen.name = detail::text_or_default(options.name);
        chosen.durable = detail::text_or_default(options.durable);
        chosen.group = detail::text_or_default(options.group);
        const Time *since = std::get_if<Time>(&options.from);
        chosen.from = since ? NCS_FROM_TIME : static_cast<ncs_from>(std::get<From>(options.from));
        if (since) chosen.from_time = since->time_since_epoch().count();
        chosen.watch = options.watch;
        chosen.max_events = options.max_events;
        if (options.discard) chosen.discard = static_cast<ncs_discard>(*options.discard);
        chosen.prefetch = options.prefetch;
        chosen.after = options.after;
        chosen.max_deliveries = options.max_deliveries;
        chosen.resubscribe = options.resubscribe;
        chosen.explicit_ack = options.explicit_ack;
        chosen.polled = core().polled = options.polled;
        chosen.respond = core().responds = options.respond;
        chosen.latest = options.latest;
        chosen.max_rate = options.max_rate;
        core().holds = options.explicit_ack || options.polled;
        if ((core().on_state = std::move(options.on_state))) chosen.on_state = detail::tell_state;
        if ((core().on_loss = std::move(options.on_loss))) chosen.on_loss = detail::tell_loss;
        if ((core().on_run = std::move(options.on_run))) chosen.on_run = detail::tell_run;
        if ((core().on_supplier = std::move(options.on_supplier)))
            chosen.on_supplier = detail::tell_supplier;
        open(ncs_consumer_open, chosen);
    }

    /* The handler takes (const Message &), (const Message &, const Event &) or
     * (const Batch<Message> &), and is destroyed after its last call. A polled consumer gives none.
     * That, and a generic lambda, need subscribe<Message> unless one type is listed. Each way to
     * subscribe returns the id of options.filter, or 0. */
    template <class Named = void, class Handler = std::nullptr_t>
    std::uint64_t subscribe(Handler handler = nullptr, const SubscribeOptions &options = {}) {
        using Taken = typename detail::ShapeOf<Handler>::Message;
        using Message = typename detail::FirstNamed<Named, Taken, Only>::type;
        static_assert(!std::is_void_v<Message>,
                      "the handler does not name its type: call subscribe<Message>(handler)");
        const ncs_type *type = detail::type_of<Message, Messages...>();
        return add<Message>(ncs_type_name(type), type, std::move(handler), options);
    }

    /* For type names with * wildcards. The handler takes (const Event &) or (const Batch<> &). */
    template <class Handler = std::nullptr_t>
    std::uint64_t subscribe_matching(const std::string &pattern, Handler handler = nullptr,
                                     const SubscribeOptions &options = {}) {
        return add<Event>(detail::text(pattern), nullptr, std::move(handler), options);
    }

    /* For the types that have no other handler: a subscription to "*". */
    template <class Handler = std::nullptr_t>
    std::uint64_t subscribe_all(Handler handler = nullptr, const SubscribeOptions &options = {}) {
        return subscribe_matching("*", std::move(handler), options);
    }

    /* These name a subscription by its message or its pattern, and its domain. */
    void unsubscribe(const std::string &type, const std::string &domain = {}) {
        check(ncs_unsubscribe(handle(), detail::text(type), detail::text_or_default(domain)));
    }
    template <class Message> void unsubscribe(const std::string &domain = {}) {
        unsubscribe(type_name<Message>(), domain);
    }
    std::uint64_t add_filter(const std::string &type, const std::string &expression,
                             const std::string &domain = {}) {
        std::uint64_t id = 0;
        check(ncs_filter_add(handle(), detail::text(type), detail::text_or_default(domain),
                             detail::text(expression), &id));
        return id;
    }
    template <class Message>
    std::uint64_t add_filter(const std::string &expression, const std::string &domain = {}) {
        return add_filter(type_name<Message>(), expression, domain);
    }
    void remove_filter(std::uint64_t id) {
        check(ncs_filter_remove(handle(), id));
    }

    void ready() {
        check(ncs_consumer_ready(handle()));
    }
    void suspend() {
        check(ncs_consumer_suspend(handle()));
    }
    void resume() {
        check(ncs_consumer_resume(handle()));
    }
    void drain(std::optional<Timeout> timeout = {}) {
        check(ncs_consumer_drain(handle(), limit(timeout)));
    }

    /* For a polled consumer. It returns when it has `max_batch` events, or at the timeout with
     * those that have come, which may be none. The program settles them; see Batch::acknowledge.
     * Unless one type is named here or listed, it gives a Batch<>. */
    template <class Named = void>
    [[nodiscard]] auto receive_batch(std::size_t max_batch, std::optional<Timeout> timeout = {}) {
        using Message = typename detail::FirstNamed<Named, Only, Event>::type;
        if constexpr (!std::is_same_v<Message, Event>) detail::type_of<Message, Messages...>();
        const std::shared_ptr<detail::Core> kept = shared_core(); /* on_loss may destroy this */
        std::vector<const ncs_event *> events(max_batch);
        std::size_t count = 0;
        const ncs_status status =
            ncs_receive_batch(handle(), limit(timeout), events.data(), max_batch, &count);
        if (status != NCS_TIMEOUT) check(status);
        detail::Call::Settlements settlements;
        detail::Call call(*kept, events.data(), count, settlements);
        try {
            return call.gather<Message>(false);
        } catch (const std::exception &error) {
            call.settle({NCS_OUTCOME_RETRY, error.what()});
            throw;
        }
    }

    ConsumerStats stats() const {
        return read_stats(ncs_consumer_get_stats);
    }

  private:
    /* That exit closed it is no error: an exception there would end the program with an abort. */
    static void check(ncs_status status) {
        if (status != NCS_CLOSED || !detail::registry().exiting) detail::check(status);
    }

    template <class Message, class Handler>
    std::uint64_t add(const char *name, const ncs_type *type, Handler handler,
                      const SubscribeOptions &options) {
        std::uint64_t filter = 0;
        ncs_subscribe_options chosen{};
        chosen.size = sizeof chosen;
        chosen.domain = detail::text_or_default(options.domain);
        chosen.filter = detail::text_or_default(options.filter);
        chosen.type = type;
        chosen.filter_id = &filter;
        chosen.max_batch = options.max_batch;
        if (options.max_wait) chosen.max_wait_ms = options.max_wait->milliseconds();
        ncs_consumer *consumer = handle();
        if (core().polled != std::is_null_pointer_v<Handler>)
            throw InvalidError("a polled consumer takes no handler, and any other needs one");
        if constexpr (std::is_null_pointer_v<Handler>) {
            void *wants_views = options.view ? core().user() : nullptr;
            check(ncs_subscribe_bytes(consumer, name, nullptr, wants_views, &chosen));
        } else {
            using Made = typename detail::ShapeOf<Handler>::template Subscribed<Message, Handler>;
            if (core().holds && !Made::can_settle)
                throw InvalidError("with explicit_ack, a handler must take the Event to settle it");
            if (core().responds && !Made::can_respond)
                throw InvalidError("a responder's handler must return a generated message or void");
            chosen.release = [](void *user) noexcept { delete static_cast<Made *>(user); };
            auto *made = new Made(shared_core(), std::move(handler), options.view);
            const ncs_status status = Made::subscribe(consumer, name, Made::handle, made, &chosen);
            /* Destroyed only after the error is read, as its captures may make calls of their own.
             */
            const std::unique_ptr<Made> refused(status ? made : nullptr);
            check(status);
        }
        return filter;
    }
};

} // namespace ncs

#endif
