/* A consumer's handlers, and what their signatures say of them. */
#ifndef NCS_SUBSCRIPTION_HPP
#define NCS_SUBSCRIPTION_HPP

#include <ncs/call.hpp>

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

namespace ncs::detail {

/* Whether a handler that takes these returns something that cannot be a reply. */
template <class Handler, class... Arguments> constexpr bool returns_non_message() {
    if constexpr (std::is_invocable_v<Handler &, Arguments...>) {
        using Result = std::decay_t<std::invoke_result_t<Handler &, Arguments...>>;
        return !std::is_void_v<Result> && !is_generated<Result>;
    } else {
        return false;
    }
}

/* A handler with the objects that it is lent, which are reused as it gets one event at a time. A
 * Message of Event leaves the body unparsed. */
template <class Message, class Handler> class Subscription {
    static constexpr bool unparsed = std::is_same_v<Message, Event>;
    static constexpr bool takes_both =
        std::is_invocable_v<Handler &, const Message &, const Event &>;

  public:
    static constexpr bool can_settle = unparsed || takes_both;
    static constexpr bool can_respond = [] {
        if constexpr (takes_both)
            return !returns_non_message<Handler, const Message &, const Event &>();
        else
            return !returns_non_message<Handler, const Message &>();
    }();
    static constexpr auto subscribe = ncs_subscribe_bytes;

    Subscription(std::shared_ptr<Core> core, Handler handler, bool as_view)
        : core_(std::move(core)), handler_(std::move(handler)), as_view_(as_view) {
    }
    static void handle(const ncs_event *event, void *user) noexcept {
        auto *self = static_cast<Subscription *>(user);
        Call call(*self->core_, &event, 1, self->settlements_);
        call.run([&] { self->run(call); });
        if constexpr (can_settle) call.take_back(self->event_);
    }

  private:
    void run(Call &call) {
        if constexpr (!unparsed)
            if (!call.parse(message_)) return;
        if constexpr (can_settle) call.give(event_, as_view_);
        if constexpr (takes_both) {
            call.invoke(handler_, message(), std::as_const(event_));
        } else {
            static_assert(std::is_invocable_v<Handler &, const Message &>,
                          "a handler takes (const Message &) or (const Message &, const Event &)");
            call.invoke(handler_, message());
        }
    }
    const Message &message() const noexcept {
        if constexpr (unparsed)
            return event_;
        else
            return message_;
    }

    std::shared_ptr<Core> core_;
    Handler handler_;
    bool as_view_;
    std::conditional_t<unparsed, std::monostate, Message> message_;
    Event event_;
    Call::Settlements settlements_;
};

template <class Message, class Handler> class BatchSubscription {
    static_assert(std::is_invocable_v<Handler &, Batch<Message>>,
                  "a batch handler takes (const Batch<Message> &), or the batch by value");

  public:
    static constexpr bool can_settle = true;
    static constexpr bool can_respond = !returns_non_message<Handler, Batch<Message>>();
    static constexpr auto subscribe = ncs_subscribe_bytes_batch;

    BatchSubscription(std::shared_ptr<Core> core, Handler handler, bool as_view)
        : core_(std::move(core)), handler_(std::move(handler)), as_view_(as_view) {
    }
    static void handle(const ncs_event *const *events, std::size_t count, void *user) noexcept {
        auto *self = static_cast<BatchSubscription *>(user);
        Call::Settlements settlements;
        Call call(*self->core_, events, count, settlements);
        call.run([&] {
            Batch<Message> batch = call.gather<Message>(self->as_view_);
            if (!batch.empty()) call.invoke(self->handler_, std::move(batch));
        });
        call.end();
    }

  private:
    std::shared_ptr<Core> core_;
    Handler handler_;
    bool as_view_;
};

/* The type of a handler's first parameter, or void where it has no one signature. */
template <class R, class First, class... Rest>
auto first_of(std::function<R(First, Rest...)>) -> std::decay_t<First> *;
template <class Handler>
auto parameter_of(int) -> decltype(first_of(std::function{std::declval<Handler>()}));
template <class Handler> void *parameter_of(...);

/* What a handler's first parameter says of it. */
template <class First> struct Shape {
    using Message = First;
    template <class Chosen, class Handler> using Subscribed = Subscription<Chosen, Handler>;
};
template <class Item> struct Shape<Batch<Item>> {
    using Message = Item;
    template <class Chosen, class Handler> using Subscribed = BatchSubscription<Chosen, Handler>;
};
template <class Handler>
using ShapeOf = Shape<std::remove_pointer_t<decltype(parameter_of<Handler>(0))>>;

template <class... Types> struct FirstNamed { using type = void; };
template <class First, class... Rest> struct FirstNamed<First, Rest...> {
    using type =
        std::conditional_t<std::is_void_v<First>, typename FirstNamed<Rest...>::type, First>;
};

} // namespace ncs::detail

#endif
