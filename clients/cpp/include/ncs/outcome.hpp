/* What becomes of an event: it is acknowledged, retried, rejected or answered. */
#ifndef NCS_OUTCOME_HPP
#define NCS_OUTCOME_HPP

#include <ncs/message.hpp>
#include <ncs/values.hpp>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ncs {

namespace detail {

inline int delay_of(const std::optional<Timeout> &given) {
    if (!given) return 0;
    if (given->milliseconds() == NCS_FOREVER) throw InvalidError("a retry cannot wait forever");
    return std::max(given->milliseconds(), 1);
}

struct Outcome {
    ncs_outcome kind = NCS_OUTCOME_HANDLED;
    const char *reason = "";
    int delay_ms = 0;

    void mark(const ncs_event *event) const noexcept {
        if (kind == NCS_OUTCOME_RETRY) ncs_event_retry(event, reason, delay_ms);
        if (kind == NCS_OUTCOME_REJECT) ncs_event_reject(event, reason);
        if (kind == NCS_OUTCOME_UNREADABLE) ncs_event_set_unreadable(event, reason);
    }
};

inline void set_reply(const ncs_event *request, const ncs_type *type, const void *body,
                      std::size_t size) {
    check(ncs_event_reply_bytes(request, type, body, size));
}

template <class Message> void set_reply(const ncs_event *request, const Message &message) {
    const ncs_type *type = type_of<Message>();
    const std::vector<std::uint8_t> body = encode(message);
    set_reply(request, type, body.data(), body.size());
}

/* The right to settle one event, which all copies of its Event share. The event is either held
 * until it is settled, or only lent until its handler returns. */
class Settlement {
  public:
    Settlement(const ncs_event *event, bool held, pid_t process) noexcept
        : event_(event), held_(held), process_(process) {
    }
    Settlement(const Settlement &) = delete;
    Settlement &operator=(const Settlement &) = delete;
    ~Settlement() {
        if (held_ && event_ && process_ == getpid())
            settle({NCS_OUTCOME_RETRY, "the program dropped the event without settling it"});
    }

    /* Marks the event unless it is settled. Returns it if it must now be released. */
    const ncs_event *decide(const Outcome &outcome) noexcept {
        const std::lock_guard<std::mutex> locked(lock_);
        const ncs_event *event = std::exchange(event_, nullptr);
        if (event) outcome.mark(event);
        return held_ ? event : nullptr;
    }
    void settle(const Outcome &outcome) noexcept {
        const ncs_event *event = decide(outcome);
        if (event) ncs_event_release(&event);
    }

    /* The arguments are those of a set_reply. If this throws, the request is not settled. */
    template <class... Content> void reply(const Content &...content) {
        std::unique_lock<std::mutex> locked(lock_);
        if (!event_) return;
        set_reply(event_, content...);
        const ncs_event *event = std::exchange(event_, nullptr);
        locked.unlock();
        if (held_) ncs_event_release(&event);
    }

    /* A program that settles too late believes that the event was still owed, so it is told. */
    void refuse_if_returned() {
        const std::lock_guard<std::mutex> locked(lock_);
        if (returned_)
            throw InvalidError("the event counted as handled when its handler returned; to settle "
                               "it later, open the consumer with explicit_ack");
    }
    void end_loan() noexcept {
        const std::lock_guard<std::mutex> locked(lock_);
        if (!held_) returned_ = std::exchange(event_, nullptr) != nullptr;
    }
    /* Only for one that no copy shares. */
    void lend(const ncs_event *event) noexcept {
        event_ = event;
    }

  private:
    std::mutex lock_;
    const ncs_event *event_;
    bool held_, returned_ = false;
    pid_t process_;
};

class Call;
template <class Reply> Reply take_reply(const ncs_event *reply);

} // namespace detail

/* A handler throws this to have its event, or its batch, tried again. Any other exception does the
 * same, but is also logged and counted as an error. With no delay, libncs chooses a growing one. */
class Retry : public std::runtime_error {
  public:
    explicit Retry(const std::string &reason, std::optional<Timeout> delay = {})
        : runtime_error(reason), delay_ms_(detail::delay_of(delay)) {
    }

  private:
    friend class detail::Call;
    int delay_ms_;
};

/* A handler throws this when no further try would help. */
class Reject : public std::runtime_error {
  public:
    using runtime_error::runtime_error;
};

} // namespace ncs

#endif
