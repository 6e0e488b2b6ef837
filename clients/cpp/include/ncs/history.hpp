/* History queries: the events that channels retain, as an input range. */
#ifndef NCS_HISTORY_HPP
#define NCS_HISTORY_HPP

#include <ncs/client.hpp>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace ncs {

struct HistoryOptions {
    std::optional<Time> from{}, until{}; /* accepted at `from` or later, and before `until` */
    std::string type{}, domain{}, filter{};
    std::uint64_t last = 0, after = 0, before = 0;
    bool kept = false;
    OnLoss on_loss{};
};

namespace detail {

/* libncs reads 0 as no bound, and no event was accepted by 1970. */
inline std::int64_t bound(const std::optional<Time> &given) noexcept {
    return given ? std::max<std::int64_t>(given->time_since_epoch().count(), 1) : 0;
}

/* A call holds the query while it runs, so on_loss or another thread may close it meanwhile. */
class HistoryCore final : public Core {
  public:
    using Handle = ncs_history;

    void adopt(ncs_history *opened) {
        query_.reset(opened, [opener = process](ncs_history *old) {
            if (opener == getpid()) ncs_history_close(&old);
        });
    }
    /* Null once it is closed. */
    std::shared_ptr<ncs_history> hold() {
        const std::lock_guard<std::mutex> held(lock_);
        return query_;
    }
    ncs_status close() noexcept override {
        if (inherited()) return NCS_OK;
        const std::lock_guard<std::mutex> held(lock_);
        query_.reset();
        return NCS_OK;
    }
    void wind_down(bool) noexcept override {
    }

    /* Gives false, and notes the event as unreadable, unless `message` gets the writer's value. */
    template <class Message> bool parse(const ncs_event *event, Message &message) {
        const ncs_type *written = ncs_event_type(event);
        const auto [known, is_new] = conflicts_.try_emplace(written);
        if (is_new && ncs_type_check_readable(written, type_of<Message>()))
            known->second = ncs_last_error();
        if (known->second.empty() && parses(event, message)) return true;
        Unreadable &noted = unreadable_[ncs_event_channel(event)];
        if (noted.count++ == 0)
            noted.cause = known->second.empty() ? "a body does not parse as " + type_name<Message>()
                                                : known->second;
        return false;
    }

    /* Tells one loss for each channel that has had unreadable events since the last call. */
    void tell_unreadable() {
        if (unreadable_.empty()) return;
        for (const auto &[name, noted] : std::exchange(unreadable_, {})) {
            const Loss loss{LossReason::unreadable, noted.count, name,
                            "the history of channel \"" + name + "\" lacks " +
                                std::to_string(noted.count) +
                                " of its events, which cannot be read: " + noted.cause};
            if (on_loss)
                guard(name.c_str(), [&] { on_loss(loss); });
            else
                ncs_client_log(client, NCS_LOG_WARNING, loss.message.c_str());
        }
    }

  private:
    struct Unreadable {
        std::uint64_t count = 0;
        std::string cause; /* of the first */
    };

    std::mutex lock_;
    std::shared_ptr<ncs_history> query_;
    std::map<const ncs_type *, std::string> conflicts_; /* empty for a type that can be read */
    std::map<std::string, Unreadable> unreadable_;
};

} // namespace detail

/* The retained events of some channels, merged by their times of acceptance. Each is a
 * Received<Message>; a History<> gives Events of any type, unparsed. One thread at a time may read
 * it, and any may close it. */
template <class Message = Event> class History : public detail::Owner<detail::HistoryCore> {
    static constexpr bool unparsed = std::is_same_v<Message, Event>;

  public:
    using value_type = std::conditional_t<unparsed, Event, Received<Message>>;

    class iterator {
      public:
        using iterator_category = std::input_iterator_tag;
        using value_type = typename History::value_type;
        using difference_type = std::ptrdiff_t;
        using pointer = value_type *;
        using reference = value_type &;

        iterator() = default;
        explicit iterator(History &history) : history_(&history) {
            ++*this;
        }
        reference operator*() const noexcept {
            return *item_;
        }
        pointer operator->() const noexcept {
            return item_.get();
        }
        iterator &operator++() {
            std::optional<value_type> item = history_->next();
            item_ = item ? std::make_shared<value_type>(std::move(*item)) : nullptr;
            return *this;
        }
        iterator operator++(int) { // NOLINT(cert-dcl21-cpp): a const result could not be moved
            iterator old = *this;
            ++*this;
            return old;
        }
        bool operator==(const iterator &other) const noexcept {
            return item_ == other.item_;
        }
        bool operator!=(const iterator &other) const noexcept {
            return item_ != other.item_;
        }

      private:
        History *history_ = nullptr;
        std::shared_ptr<value_type> item_;
    };

    explicit History(const Channels &channels, const HistoryOptions &options = {})
        : History(Client::shared(), channels, options) {
    }
    History(const Client &client, const Channels &channels, const HistoryOptions &options = {})
        : Owner(client, channels.text) {
        ncs_history_options chosen{};
        chosen.from_time = detail::bound(options.from);
        chosen.until_time = detail::bound(options.until);
        chosen.type = detail::text_or_default(options.type);
        if constexpr (!unparsed) {
            if (chosen.type) throw InvalidError("give a query a type's name or a class, not both");
            chosen.type = ncs_type_name(detail::type_of<Message>());
        }
        chosen.domain = detail::text_or_default(options.domain);
        chosen.filter = detail::text_or_default(options.filter);
        chosen.last = options.last;
        chosen.after = options.after;
        chosen.before = options.before;
        chosen.kept = options.kept;
        if ((core().on_loss = options.on_loss)) chosen.on_loss = detail::tell_loss;
        open(ncs_history_open, chosen);
    }

    /* The next event, or none after the last or after close(). If it throws, calling it again goes
     * on from the same event. */
    std::optional<value_type> next() {
        const std::shared_ptr<detail::HistoryCore> state = shared_core();
        std::optional<value_type> item;
        while (const std::shared_ptr<ncs_history> query = state->hold()) {
            const ncs_event *event = nullptr;
            detail::check(ncs_history_next(query.get(), &event));
            if (!event) {
                state->close();
            } else if ((item = read(*state, event))) {
                break;
            }
        }
        state->tell_unreadable();
        return item;
    }

    /* Each call takes the next event, so a second loop goes on where the first was left. */
    iterator begin() {
        return iterator(*this);
    }
    iterator end() noexcept {
        return {};
    }

  private:
    static std::optional<value_type> read(detail::HistoryCore &state, const ncs_event *event) {
        std::optional<value_type> item(std::in_place);
        if constexpr (unparsed) {
            item->read(event, false);
        } else {
            if (!state.parse(event, item->message)) return {};
            item->event.read(event, false);
        }
        return item;
    }
};

} // namespace ncs

#endif
