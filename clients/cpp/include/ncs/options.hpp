/* Options, and the records that callbacks and calls give. In options, an empty or zero member means
 * the default of the C struct of the same name. */
#ifndef NCS_OPTIONS_HPP
#define NCS_OPTIONS_HPP

#include <ncs/values.hpp>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

namespace ncs {

enum class LogLevel { debug = NCS_LOG_DEBUG, info, warning, error };
enum class State { connected = NCS_STATE_CONNECTED, reconnecting, closed };
enum class Fate { accepted = NCS_FATE_ACCEPTED, refused, unknown };
enum class Overflow { reject_new = NCS_OVERFLOW_REJECT_NEW, drop_oldest };
enum class Discard { oldest = NCS_DISCARD_OLDEST, newest, lowest_priority, soonest_deadline };
enum class LossReason {
    gap = NCS_LOSS_GAP,
    unreadable,
    limit,
    expired,
    purged,
    damaged,
    lapsed,
    failed
};
enum class Run { start = NCS_RUN_START, stop, terminate };
enum class From { now = NCS_FROM_NOW, start = NCS_FROM_START, last = NCS_FROM_LAST };
enum class SupplierChange { present = NCS_SUPPLIER_PRESENT, joined, closed, lost, silent, resumed };

struct Loss {
    LossReason reason;
    std::uint64_t count; /* 0 when unknown */
    std::string channel, message;
};

/* As ncs_supplier_notice, with empty text where that has NULL. A copy may be kept for good. */
struct SupplierNotice {
    SupplierChange kind;
    std::string channel, supplier, host, id, type;
    std::uint32_t pid;
    Time time;
    std::uint64_t present, missed;
    std::string message;
};

using LogSink = std::function<void(LogLevel, const std::string &line)>;
using OnState = std::function<void(State, const std::string &channel, const std::string &reason)>;
using OnFate =
    std::function<void(Fate, std::uint64_t first, std::uint64_t count, const std::string &reason)>;
using OnQueued =
    std::function<void(std::uint64_t first, std::uint64_t count, const std::string &reason)>;
using OnLoss = std::function<void(const Loss &)>;
using OnRun = std::function<void(Run, const std::string &channel)>;
using OnSupplier = std::function<void(const SupplierNotice &)>;

struct ClientOptions {
    std::string name{};
    std::optional<Timeout> timeout{}, wait{};
    bool reconnect = true;
    std::optional<Timeout> idle{}, check_interval{};
    LogLevel log_level = LogLevel::info;
    LogSink log{};
    std::size_t local_memory = 0;
    std::optional<std::string> key{}, server_key{}; /* paths; "" for none, whatever $NCS_KEY is */
};

struct SupplierOptions {
    std::string name{};
    std::size_t buffer_size = 0;
    std::optional<Timeout> timeout{};
    std::string group{};
    OnState on_state{};
    OnFate on_fate{};
    OnQueued on_queued{};
};

struct RealtimeOptions {
    std::string name{};
    std::size_t capacity = 0, max_event_size = 0;
    Overflow overflow = Overflow::reject_new;
    std::optional<Timeout> send_interval{};
    std::size_t buffer_size = 0;
    std::optional<Timeout> timeout{};
    OnState on_state{};
    OnFate on_fate{};
    OnQueued on_queued{};
};

struct ConsumerOptions {
    std::string name{}, durable{}, group{};
    std::variant<From, Time> from = From::now;
    bool watch = false;
    std::uint64_t max_events = 0;
    std::optional<Discard> discard{};
    std::uint32_t prefetch = 0;
    OnState on_state{};
    OnLoss on_loss{};
    OnRun on_run{};
    std::uint64_t after = 0, max_deliveries = 0;
    bool resubscribe = false;
    bool explicit_ack = false; /* a handler's return settles nothing; see Event::acknowledge */
    bool polled = false;       /* it has no handlers, and the program calls receive_batch */
    bool respond = false;      /* it gets only requests, and answers them */
    OnSupplier on_supplier{};
    bool latest = false;
    double max_rate = 0;
};

/* What a consumer or a query is opened on: a name, a pattern such as "ANT_*", or a list of them. */
struct Channels {
    template <class Text,
              class = std::enable_if_t<std::is_convertible_v<const Text &, std::string>>>
    Channels(const Text &given) : text(given) {
    }
    Channels(std::initializer_list<std::string> list) : Channels(std::vector<std::string>(list)) {
    }
    Channels(const std::vector<std::string> &list) {
        for (const std::string &each : list) text += (&each == list.data() ? "" : ",") + each;
    }
    std::string text; /* as libncs takes it */
};

struct PublishOptions {
    std::string domain{}, name{};
    Properties header{}, data{};
};

struct SubscribeOptions {
    std::string domain{}, filter{};
    std::size_t max_batch = 0; /* these two are for a batch handler */
    std::optional<Timeout> max_wait{};
    bool view = false; /* an Event has its bytes in `view`, with no copy, and `body` is empty */
};

/* One page of a channel's dead letters. */
struct DeadLetters {
    std::string json;   /* an array, which may be empty */
    std::uint64_t next; /* the cursor of the next page, or 0 after the last */
};

/* Each has the C struct's counters, and the exceptions that left its handlers and callbacks, other
 * than a handler's Retry and Reject. */
template <class Counters> struct Stats : Counters { std::uint64_t handler_errors; };
using SupplierStats = Stats<ncs_supplier_stats>;
using RealtimeStats = Stats<ncs_realtime_stats>;
using ConsumerStats = Stats<ncs_consumer_stats>;

} // namespace ncs

#endif
