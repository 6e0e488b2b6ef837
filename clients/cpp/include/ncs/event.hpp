/* Events as a program gets them, alone or in a batch. */
#ifndef NCS_EVENT_HPP
#define NCS_EVENT_HPP

#include <ncs/buffer.hpp>
#include <ncs/core.hpp>
#include <ncs/envelope.hpp>
#include <ncs/outcome.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace ncs {

/* A handler borrows this. A copy may be kept for good. */
class Event {
  public:
    std::string channel, domain, type, name, supplier;
    std::string supplier_id; /* tells suppliers of one name apart; empty for a reply */
    Time time;               /* of the publish call, by the supplier's clock */
    Time accepted; /* by the service's; Time() for a reply, and from a service of release 0.1.0 */
    std::uint64_t count = 0;
    bool redelivered = false;
    bool is_request = false;      /* also for an ordinary consumer, which cannot reply */
    std::uint32_t deliveries = 0; /* which try this is, from 1 */
    std::uint64_t position = 0;   /* in its channel; see ConsumerOptions::after */
    Properties header, data;
    std::string body; /* as it travelled */
    View view;        /* in place of `body`, under SubscribeOptions::view */

    /* The body in protobuf's JSON mapping, by the schema that its supplier offered. */
    std::string body_json() const {
        if (!view.empty())
            return detail::fetch(ncs_body_to_json, schema_.get(), view.data(), view.size());
        return detail::fetch(ncs_body_to_json, schema_.get(), body.data(), body.size());
    }

    /* These settle the event, through any copy and on any thread, and the first call counts. With
     * explicit_ack or from receive_batch that may be at any time, and an event whose last copy is
     * destroyed unsettled is retried. Otherwise it must be before the handler returns. */
    void acknowledge() const {
        settle({});
    }
    void retry(const std::string &reason, std::optional<Timeout> delay = {}) const {
        settle({NCS_OUTCOME_RETRY, reason.c_str(), detail::delay_of(delay)});
    }
    void reject(const std::string &reason) const {
        settle({NCS_OUTCOME_REJECT, reason.c_str()});
    }
    /* Settles a responder's request with this reply. There, acknowledge sends an empty reply, and
     * retry and reject send an error. */
    template <class Message> void reply(const Message &message) const {
        settlement().reply(message);
    }
    /* The same for a type with no schema, whose body is any bytes. */
    void reply_bytes(const std::string &type_name, const void *bytes, std::size_t size) const {
        settlement().reply(detail::opaque_type(type_name), bytes, size);
    }

  private:
    friend class detail::Call;
    template <class> friend class Batch;
    template <class> friend class History;
    template <class Reply> friend Reply detail::take_reply(const ncs_event *reply);

    detail::Settlement &settlement() const {
        if (!settlement_) throw InvalidError("the event was moved from, or came from no consumer");
        settlement_->refuse_if_returned();
        return *settlement_;
    }
    void settle(const detail::Outcome &outcome) const {
        settlement().settle(outcome);
    }

    void read(const ncs_event *event, bool as_view) {
        if (schema_.get() != ncs_event_type(event)) {
            type = ncs_event_type_name(event);
            schema_ = detail::own(ncs_type_retain(ncs_event_type(event)));
        }
        channel = ncs_event_channel(event);
        domain = ncs_event_domain(event);
        name = ncs_event_name(event);
        supplier = ncs_event_supplier(event);
        supplier_id = ncs_event_supplier_id(event);
        time = Time(std::chrono::nanoseconds(ncs_event_time(event)));
        accepted = Time(std::chrono::nanoseconds(ncs_event_accepted(event)));
        count = ncs_event_count(event);
        redelivered = ncs_event_redelivered(event);
        is_request = ncs_event_is_request(event);
        deliveries = ncs_event_deliveries(event);
        position = ncs_event_position(event);
        detail::read(event, ncs_event_header, header);
        detail::read(event, ncs_event_data, data);
        if (as_view) {
            ncs_buffer *kept = nullptr;
            detail::check(ncs_event_keep_bytes(event, &kept));
            view = View(kept);
        } else {
            std::size_t size = 0;
            const void *bytes = ncs_event_bytes(event, &size);
            body.assign(static_cast<const char *>(bytes), size);
        }
    }

    std::shared_ptr<const ncs_type> schema_;
    std::shared_ptr<detail::Settlement> settlement_;
};

template <class Message> struct Received {
    Message message;
    Event event;
};

/* Consecutive events, each a Received<Message>. A Batch<> holds Events of any type, unparsed. */
template <class Message = Event> class Batch {
  public:
    using value_type = std::conditional_t<std::is_same_v<Message, Event>, Event, Received<Message>>;

    auto begin() const noexcept {
        return items_.begin();
    }
    auto end() const noexcept {
        return items_.end();
    }
    std::size_t size() const noexcept {
        return items_.size();
    }
    bool empty() const noexcept {
        return items_.empty();
    }
    const value_type &operator[](std::size_t index) const {
        return items_[index];
    }
    const value_type &back() const {
        return items_.back();
    }
    /* That of its last event. */
    std::uint64_t position() const {
        if (empty()) throw InvalidError("an empty batch has no position");
        return event_of(back()).position;
    }

    /* As the calls of Event, for all of its events that are not yet settled. */
    void acknowledge() const {
        settle({});
    }
    void retry(const std::string &reason, std::optional<Timeout> delay = {}) const {
        settle({NCS_OUTCOME_RETRY, reason.c_str(), detail::delay_of(delay)});
    }
    void reject(const std::string &reason) const {
        settle({NCS_OUTCOME_REJECT, reason.c_str()});
    }

  private:
    friend class detail::Call;

    template <class Item> static auto &event_of(Item &item) noexcept {
        if constexpr (std::is_same_v<Message, Event>)
            return item;
        else
            return item.event;
    }

    void settle(const detail::Outcome &outcome) const {
        std::vector<const ncs_event *> held;
        held.reserve(size());
        for (const value_type &each : items_)
            if (const ncs_event *event = event_of(each).settlement().decide(outcome))
                held.push_back(event);
        if (!held.empty()) ncs_events_release(held.data(), held.size());
    }

    std::vector<value_type> items_;
};

} // namespace ncs

#endif
