/* The C++17 client: move-only suppliers and consumers of the classes that protoc --cpp_out makes.
 *
 * It is a thin layer over libncs, whose headers say what each call and option promises. Any thread
 * may make any call, also from a handler. Failures are thrown as ncs::Error, except by destructors,
 * which log them, and by a real-time publish, which returns them. */
#ifndef NCS_HPP
#define NCS_HPP

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <ncs.h>
#include <ncs/binding.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <future>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>
#if __cplusplus >= 202002L
#include <span>
#endif

namespace ncs {

/* Errors */

/* what() gives the cause and the remedy. */
class Error : public std::runtime_error {
  public:
    Error(ncs_status status, const std::string &message) : runtime_error(message), status_(status) {
    }
    ncs_status status() const noexcept {
        return status_;
    }

  private:
    ncs_status status_;
};

namespace detail {

template <ncs_status Status> struct ErrorOf : Error {
    explicit ErrorOf(const std::string &message) : Error(Status, message) {
    }
};

template <ncs_status... Apart> [[noreturn]] void throw_as(ncs_status status, const char *message) {
    ((status == Apart ? throw ErrorOf<Apart>(message) : void()), ...);
    throw Error(status, message);
}

inline void check(ncs_status status) {
    if (status == NCS_OK) return;
    throw_as<NCS_INVALID, NCS_UNREACHABLE, NCS_TIMEOUT, NCS_INTERRUPTED, NCS_NOT_FOUND,
             NCS_CONFLICT, NCS_LIMIT, NCS_TOO_LARGE, NCS_FULL, NCS_CLOSED, NCS_UNSUPPORTED,
             NCS_DENIED, NCS_REQUEST_FAILED, NCS_NOT_BEGUN, NCS_MAYBE_BEGUN>(status,
                                                                             ncs_last_error());
}

} // namespace detail

using InvalidError = detail::ErrorOf<NCS_INVALID>;
using UnreachableError = detail::ErrorOf<NCS_UNREACHABLE>;
using TimeoutError = detail::ErrorOf<NCS_TIMEOUT>;
using InterruptedError = detail::ErrorOf<NCS_INTERRUPTED>;
using NotFoundError = detail::ErrorOf<NCS_NOT_FOUND>;
using ConflictError = detail::ErrorOf<NCS_CONFLICT>;
using LimitError = detail::ErrorOf<NCS_LIMIT>;
using TooLargeError = detail::ErrorOf<NCS_TOO_LARGE>;
using FullError = detail::ErrorOf<NCS_FULL>;
using ClosedError = detail::ErrorOf<NCS_CLOSED>;
using UnsupportedError = detail::ErrorOf<NCS_UNSUPPORTED>;
using DeniedError = detail::ErrorOf<NCS_DENIED>;

/* The three ways in which a request can fail. Only after NotBegunError is it safe to ask again. */
using RequestFailedError = detail::ErrorOf<NCS_REQUEST_FAILED>;
using NotBegunError = detail::ErrorOf<NCS_NOT_BEGUN>;
using MaybeBegunError = detail::ErrorOf<NCS_MAYBE_BEGUN>;

/* Times and values */

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;

namespace detail {

/* Rounded up, so that a short wait does not become none. */
template <class Unit, class Integer, class Rep, class Period>
Integer count_of(std::chrono::duration<Rep, Period> span, const char *complaint) {
    long double count = std::ceil(std::chrono::duration<long double, Unit>(span).count());
    if (!(std::abs(count) <= std::numeric_limits<Integer>::max())) throw InvalidError(complaint);
    return static_cast<Integer>(count);
}

} // namespace detail

/* Any std::chrono duration from 0 to 24 days, or ncs::forever. */
class Timeout {
  public:
    template <class Rep, class Period> Timeout(std::chrono::duration<Rep, Period> span) {
        const char *complaint = "a timeout must be from 0 to 24 days, or ncs::forever";
        if (span < span.zero()) throw InvalidError(complaint);
        if (span != span.max()) milliseconds_ = detail::count_of<std::milli, int>(span, complaint);
    }
    /* As libncs takes it. */
    int milliseconds() const noexcept {
        return milliseconds_;
    }

  private:
    int milliseconds_ = NCS_FOREVER;
};

inline constexpr auto forever = std::chrono::milliseconds::max();

using Value = std::variant<bool, std::int64_t, double, std::string>;

namespace detail {

template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
Value value_of(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
        return number;
    } else if constexpr (std::is_floating_point_v<Number>) {
        return static_cast<double>(number);
    } else {
        if (number > 0 && static_cast<std::uint64_t>(number) > INT64_MAX)
            throw InvalidError("an integer property must be below 2^63");
        return static_cast<std::int64_t>(number);
    }
}

inline Value value_of(std::string_view text) {
    return std::string(text);
}

template <class Rep, class Period> Value value_of(std::chrono::duration<Rep, Period> span) {
    return count_of<std::nano, std::int64_t>(span, "a duration or time must be within 292 years");
}

template <class Span> Value value_of(std::chrono::time_point<std::chrono::system_clock, Span> at) {
    return value_of(at.time_since_epoch());
}

} // namespace detail

/* A named value of the header or the filterable data. A duration or a time becomes nanoseconds. */
struct Property {
    template <class Given> Property(std::string key, const Given &given) : name(std::move(key)) {
        if constexpr (std::is_same_v<Given, Value>)
            value = given;
        else
            value = detail::value_of(given);
    }
    std::string name;
    Value value;
};

using Properties = std::vector<Property>;

/* The value of that name, or null. */
inline const Value *find(const Properties &properties, std::string_view name) noexcept {
    for (const Property &each : properties)
        if (each.name == name) return &each.value;
    return nullptr;
}

/* Options. An empty or zero member means the default of the C struct of the same name. */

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

/* What a consumer is opened on: a name, a pattern such as "ANT_*", or a list of them. */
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

/* From C++ to C and back */

namespace detail {

inline constexpr const char *has_nul = "a name or other text may not hold a NUL character";

inline const char *text(const std::string &given) {
    if (given.find('\0') != std::string::npos) throw InvalidError(has_nul);
    return given.c_str();
}

inline const char *text_or_default(const std::string &given) {
    return given.empty() ? nullptr : text(given);
}

inline int option(const std::optional<Timeout> &given) noexcept {
    if (!given) return 0;
    return given->milliseconds() ? given->milliseconds() : NCS_NO_WAIT;
}

inline const char *or_empty(const char *given) noexcept {
    return given ? given : "";
}

/* Makes a call whose last argument hands text over. */
template <class Call, class... Arguments> std::string fetch(Call call, Arguments... arguments) {
    char *given = nullptr;
    check(call(arguments..., &given));
    return std::unique_ptr<char, void (*)(void *)>(given, ncs_free).get();
}

inline std::shared_ptr<const ncs_type> own(ncs_type *type) {
    return {type, [](ncs_type *old) { ncs_type_release(&old); }};
}

inline void add_file(const google::protobuf::FileDescriptor *file, std::set<const void *> &added,
                     google::protobuf::FileDescriptorSet &set) {
    if (!added.insert(file).second) return;
    for (int i = 0; i < file->dependency_count(); i++) add_file(file->dependency(i), added, set);
    google::protobuf::FileDescriptorProto *copy = set.add_file();
    file->CopyTo(copy);
    file->CopyJsonNameTo(copy);
}

template <class Message>
inline constexpr bool is_generated =
    std::conjunction_v<std::is_convertible<Message *, const google::protobuf::Message *>,
                       std::negation<std::is_abstract<Message>>>;

/* Kept for good, as static destructors may still publish. An empty list admits every type. */
template <class Message, class... Listed> const ncs_type *type_of() {
    using Full = google::protobuf::Message;
    constexpr bool lite = std::is_base_of_v<google::protobuf::MessageLite, Message> &&
                          !std::is_base_of_v<Full, Message>;
    constexpr bool generated = is_generated<Message>;
    static_assert(!lite, "a lite message has no schema to offer: generate it without "
                         "optimize_for = LITE_RUNTIME and --cpp_out=lite");
    static_assert(lite || generated, "an event must be of a class that protoc --cpp_out generated");
    static_assert(sizeof...(Listed) == 0 || (std::is_same_v<Message, Listed> || ...),
                  "this message is not among the supplier's or consumer's template arguments");
    static const ncs_type *const type = [] {
        ncs_type *made = nullptr;
        if constexpr (generated) {
            std::set<const void *> added;
            google::protobuf::FileDescriptorSet set;
            add_file(Message::descriptor()->file(), added, set);
            const std::string bytes = set.SerializeAsString();
            const std::string name(Message::descriptor()->full_name());
            check(ncs_type_from_descriptor_set(bytes.data(), bytes.size(), name.c_str(), &made));
        }
        return made;
    }();
    return type;
}

/* The size of its body. It throws if the message may not be sent. */
template <class Message> std::size_t measure(const Message &message) {
    if (!message.IsInitialized())
        throw InvalidError("required fields are not set: " + message.InitializationErrorString());
    const std::size_t size = message.ByteSizeLong();
    if (size > NCS_MAX_EVENT_SIZE)
        throw TooLargeError("a body of " + std::to_string(size) +
                            " bytes is past the limit of 256 MiB");
    return size;
}

template <class Message> std::vector<std::uint8_t> encode(const Message &message) {
    std::vector<std::uint8_t> body(measure(message));
    if (!body.empty()) message.SerializeWithCachedSizesToArray(body.data());
    return body;
}

template <class Message> bool parses(const ncs_event *event, Message &message) {
    std::size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    return message.ParseFromArray(body, static_cast<int>(size));
}

/* A view of PublishOptions for libncs, made with no allocation. */
class Envelope {
  public:
    Envelope(const PublishOptions &given, std::uint64_t *number) noexcept {
        options_.size = sizeof options_;
        options_.number = number;
        if (!given.domain.empty()) options_.domain = view(given.domain);
        if (!given.name.empty()) options_.name = view(given.name);
        options_.header = view(given.header, header_, options_.header_count);
        options_.data = view(given.data, data_, options_.data_count);
    }
    Envelope(const Envelope &) = delete;
    Envelope &operator=(const Envelope &) = delete;

    /* Why it may not be published, or null. */
    const char *fault() const noexcept {
        return fault_;
    }
    const ncs_publish_options *options() const noexcept {
        return &options_;
    }

  private:
    using Room = std::array<ncs_property, 128>;

    const char *view(const std::string &given) noexcept {
        if (given.find('\0') != std::string::npos) fault_ = has_nul;
        return given.c_str();
    }

    const ncs_property *view(const Properties &given, Room &room, std::size_t &count) noexcept {
        if (given.size() > room.size()) fault_ = "the header and the data may each have 128 names";
        for (; count < std::min(given.size(), room.size()); count++) {
            const Value *value = &given[count].value;
            ncs_property &out = room[count];
            out.name = view(given[count].name);
            out.kind = static_cast<ncs_kind>(NCS_BOOLEAN + value->index());
            if (const auto *truth = std::get_if<bool>(value)) out.value.boolean = *truth;
            if (const auto *whole = std::get_if<std::int64_t>(value)) out.value.integer = *whole;
            if (const auto *real = std::get_if<double>(value)) out.value.real = *real;
            if (const auto *words = std::get_if<std::string>(value))
                out.value.string = view(*words);
        }
        return count ? room.data() : nullptr;
    }

    ncs_publish_options options_{};
    const char *fault_ = nullptr;
    Room header_, data_;
};

inline void read(const ncs_event *event, decltype(ncs_event_data) *part, Properties &out) {
    std::size_t count = 0;
    out.clear();
    for (const ncs_property *each = part(event, &count); count--; each++) {
        if (each->kind == NCS_BOOLEAN) out.emplace_back(each->name, each->value.boolean);
        if (each->kind == NCS_INTEGER) out.emplace_back(each->name, each->value.integer);
        if (each->kind == NCS_REAL) out.emplace_back(each->name, each->value.real);
        if (each->kind == NCS_STRING) out.emplace_back(each->name, each->value.string);
    }
}

} // namespace detail

/* The name of a message's type on a channel: its full protobuf name. */
template <class Message> std::string type_name() {
    return ncs_type_name(detail::type_of<Message>());
}

/* Checks a filter's syntax, with no client. InvalidError names the column of a mistake. */
inline void check_filter(const std::string &expression) {
    detail::check(ncs_filter_check(detail::text(expression)));
}

/* Outcomes */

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

template <class Message> void set_reply(const ncs_event *request, const Message &message) {
    const ncs_type *type = type_of<Message>();
    const std::vector<std::uint8_t> body = encode(message);
    check(ncs_event_reply_bytes(request, type, body.data(), body.size()));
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

    /* If this throws, the request is not settled. */
    template <class Message> void reply(const Message &message) {
        std::unique_lock<std::mutex> locked(lock_);
        if (!event_) return;
        set_reply(event_, message);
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

/* Buffers */

namespace detail {

struct ReleaseBuffer {
    pid_t process = 0;

    void operator()(ncs_buffer *old) const noexcept {
        if (process == getpid()) ncs_buffer_release(&old);
    }
};

using OwnedBuffer = std::unique_ptr<ncs_buffer, ReleaseBuffer>;

/* Bytes that stay valid for as long as this holds them, also after everything is closed. */
template <class Byte, class Holder> class Bytes {
  public:
    Bytes() = default;
    /* Takes over a buffer of libncs. */
    explicit Bytes(ncs_buffer *given) : held_(OwnedBuffer(given, {getpid()})) {
    }

    Byte *data() const noexcept {
        return held_ ? static_cast<Byte *>(ncs_buffer_data(held_.get())) : nullptr;
    }
    std::size_t size() const noexcept {
        return held_ ? ncs_buffer_size(held_.get()) : 0;
    }
    bool empty() const noexcept {
        return size() == 0;
    }
    Byte *begin() const noexcept {
        return data();
    }
    Byte *end() const noexcept {
        return data() + size();
    }
#if __cplusplus >= 202002L
    std::span<Byte> span() const noexcept {
        return {data(), size()};
    }
#endif
    /* Null if it was moved from, or never had bytes. */
    ncs_buffer *handle() const noexcept {
        return held_.get();
    }

  private:
    Holder held_;
};

} // namespace detail

/* What a supplier borrows, fills and publishes. It is move-only. */
using Buffer = detail::Bytes<std::uint8_t, detail::OwnedBuffer>;

/* An event's body, read-only. Its copies share the bytes. */
using View = detail::Bytes<const std::uint8_t, std::shared_ptr<ncs_buffer>>;

/* Events */

/* A handler borrows this. A copy may be kept for good. */
class Event {
  public:
    std::string channel, domain, type, name, supplier;
    Time time;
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

  private:
    friend class detail::Call;
    template <class> friend class Batch;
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
        time = Time(std::chrono::nanoseconds(ncs_event_time(event)));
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

/* Replies */

namespace detail {

/* Reads a reply and releases it. If it cannot be read, the request has been handled all the same,
 * so the error must not be one that says that nothing was sent. */
template <class Reply> Reply take_reply(const ncs_event *reply) {
    const auto release = [](const ncs_event *old) { ncs_event_release(&old); };
    const std::unique_ptr<const ncs_event, decltype(release)> owner(reply, release);
    Reply made;
    if constexpr (std::is_same_v<Reply, Event>) {
        made.read(reply, false);
    } else {
        const auto unreadable = [&](const std::string &cause) {
            return MaybeBegunError(std::string("the reply on channel \"") +
                                   ncs_event_channel(reply) + "\" cannot be read: " + cause);
        };
        const ncs_type *wanted = type_of<Reply>();
        const std::string_view sent = ncs_event_type_name(reply);
        if (sent != NCS_EMPTY_REPLY && sent != ncs_type_name(wanted))
            throw unreadable("it is a " + std::string(sent) + ", not a " + type_name<Reply>());
        if (ncs_type_check_readable(ncs_event_type(reply), wanted))
            throw unreadable(ncs_last_error());
        if (!parses(reply, made)) throw unreadable("it does not parse as " + type_name<Reply>());
    }
    return made;
}

/* It owns the promise that `user` points to. */
template <class Reply>
void tell_reply(ncs_status status, const ncs_event *reply, void *user) noexcept {
    const std::unique_ptr<std::promise<Reply>> promise(static_cast<std::promise<Reply> *>(user));
    try {
        check(status);
        promise->set_value(take_reply<Reply>(reply));
    } catch (...) {
        promise->set_exception(std::current_exception());
    }
}

} // namespace detail

/* Lifetimes. libncs never sees the address of a public object, so those may move or go at any time.
 * Each has a Session, which closes the handle. Its Core stays for as long as a handler runs. */

namespace detail {

struct Core;

/* A callback may outlast a close, so its `user` is a number that is looked up here. */
struct Registry {
    std::mutex lock;
    std::map<std::uintptr_t, std::weak_ptr<Core>> cores;
    std::uintptr_t last = 0;
    std::map<std::string, const ncs_type *> opaque_types;
    std::atomic<pid_t> process{0}; /* that opened something last */
    std::atomic<bool> exiting{false};
};

/* Never destroyed, as static destructors need it. */
inline Registry &registry() {
    static Registry *const only = new Registry;
    return *only;
}

/* Kept for good, as those of type_of are. */
inline const ncs_type *opaque_type(const std::string &name) {
    Registry &all = registry();
    const std::lock_guard<std::mutex> held(all.lock);
    const auto found = all.opaque_types.find(name);
    if (found != all.opaque_types.end()) return found->second;
    ncs_type *made = nullptr;
    check(ncs_type_opaque(text(name), &made));
    return all.opaque_types[name] = made;
}

/* Keeps a handler that fails on every event from flooding the log. */
class LogBudget {
  public:
    /* If a line may be written now, gives how many were left out before it. */
    std::optional<std::uint64_t> spend() noexcept {
        const auto now = std::chrono::steady_clock::now();
        if (now >= renewal_) {
            renewal_ = now + std::chrono::minutes(1);
            lines_ = 10;
        }
        if (lines_ == 0) {
            left_out_++;
            return {};
        }
        lines_--;
        return std::exchange(left_out_, 0);
    }

  private:
    std::chrono::steady_clock::time_point renewal_;
    std::uint64_t lines_ = 0, left_out_ = 0;
};

struct Core {
    virtual ~Core() {
        if (inherited()) return;
        const std::lock_guard<std::mutex> held(registry().lock);
        registry().cores.erase(id);
    }
    virtual ncs_status close() noexcept = 0;
    virtual void wind_down(bool consumers) noexcept = 0;

    void *user() const noexcept {
        return reinterpret_cast<void *>(id); // NOLINT(performance-no-int-to-ptr)
    }

    /* A forked child has none of the library's threads, and must leave the handle alone. */
    bool inherited() const noexcept {
        return process != getpid();
    }

    /* Makes a line of text and numbers, or says less if there is no memory for it. */
    template <class... Parts> void log(const Parts &...parts) const noexcept {
        try {
            std::ostringstream line;
            (line << ... << parts);
            ncs_client_log(client, NCS_LOG_ERROR, line.str().c_str());
        } catch (...) {
            ncs_client_log(client, NCS_LOG_ERROR, "out of memory while logging a failure");
        }
    }

    void close_and_log() noexcept {
        if (close() != NCS_OK) log("closing on channel \"", channel, "\": ", ncs_last_error());
    }

    /* Runs a callback of the program's, from which no exception may pass into C. */
    template <class Work> void guard(const char *about, const Work &work) noexcept {
        try {
            work();
        } catch (const std::exception &error) {
            errors++;
            log("a callback failed on channel \"", about, "\": ", error.what());
        } catch (...) {
            errors++;
            log("a callback failed on channel \"", about, "\": it threw no std::exception");
        }
    }

    void note_failed_handler(const char *reason) noexcept {
        errors++;
        const std::optional<std::uint64_t> left_out = budget.spend();
        if (left_out == 0U) log("a handler failed on channel \"", handling, "\": ", reason);
        if (left_out > 0U)
            log("a handler failed on channel \"", handling, "\", after ", *left_out,
                " failures that were not logged: ", reason);
    }

    std::uintptr_t id = 0;
    pid_t process = getpid();
    std::shared_ptr<Core> parent; /* the client's, which keeps `client` and its log sink valid */
    ncs_client *client = nullptr;
    std::string channel;   /* as it was opened, so perhaps a pattern or a list */
    std::string handling;  /* the channel of the handler under way */
    int timeout_ms = 5000; /* for calls that are given none */
    bool polled = false, responds = false;
    bool holds = false; /* a consumer's events must each be released */
    std::atomic<std::uint64_t> errors{0};
    LogBudget budget;
    LogSink sink;
    OnState on_state;
    OnFate on_fate;
    OnQueued on_queued;
    OnLoss on_loss;
    OnRun on_run;
    OnSupplier on_supplier;
};

/* The events of one call of a handler, or of receive_batch, on their way to the program. Those from
 * the first on get a Settlement each, which then answers for them. */
class Call {
  public:
    using Settlements = std::vector<std::shared_ptr<Settlement>>;

    /* `settlements` may have one that the last call left for reuse. */
    Call(Core &core, const ncs_event *const *events, std::size_t count,
         Settlements &settlements) noexcept
        : core_(core), events_(events), count_(count), settlements_(settlements) {
    }

    /* Runs a handler, from which no exception may pass into C. */
    template <class Work> void run(const Work &work) noexcept {
        current() = this;
        try {
            core_.handling = ncs_event_channel(events_[0]);
            work();
        } catch (const Retry &wish) {
            settle({NCS_OUTCOME_RETRY, wish.what(), wish.delay_ms_});
        } catch (const Reject &wish) {
            settle({NCS_OUTCOME_REJECT, wish.what()});
        } catch (const std::exception &error) {
            fail(error.what());
        } catch (...) {
            fail("it threw no std::exception");
        }
        current() = nullptr;
    }

    /* Calls a handler. For a responder, a message that it returns is the reply. */
    template <class Handler, class... Arguments>
    void invoke(Handler &handler, Arguments &&...arguments) {
        if constexpr (is_generated<std::decay_t<std::invoke_result_t<Handler &, Arguments...>>>) {
            owes_reply_ = core_.responds;
            const auto &reply = handler(std::forward<Arguments>(arguments)...);
            if (owes_reply_ && given_)
                settlements_[0]->reply(reply);
            else if (owes_reply_ && count_)
                set_reply(events_[0], reply);
        } else {
            handler(std::forward<Arguments>(arguments)...);
        }
    }

    /* libncs takes a handler that closes its own consumer to have finished. That does not hold for
     * one that is calling exit, dealing with an exception, or yet to return its reply. */
    static void before_closing(const Core &closing) noexcept {
        Call *call = current();
        if (!call || call->core_.holds) return;
        if (&closing != &call->core_ && &closing != call->core_.parent.get()) return;
        if (registry().exiting)
            call->settle({NCS_OUTCOME_RETRY, "the program exited in the handler"});
        else if (std::uncaught_exceptions() || std::current_exception())
            call->settle({NCS_OUTCOME_RETRY, "the handler closed its consumer on an exception"});
        else if (call->owes_reply_)
            call->settle({NCS_OUTCOME_RETRY, "the handler closed its responder before it replied"});
    }

    /* Settles all that the program has not. */
    void settle(const Outcome &outcome) noexcept {
        for (std::size_t i = 0; i < given_; i++) settlements_[i]->settle(outcome);
        for (std::size_t i = given_; i < count_; i++) settle_bare(events_[i], outcome);
        count_ = given_;
    }

    /* For a call with one event. False if its body does not parse, which settles it. */
    template <class Message> bool parse(Message &message) {
        if (parses(events_[0], message)) return true;
        settle({NCS_OUTCOME_UNREADABLE, complaint<Message>().c_str()});
        return false;
    }

    /* For the same. An Event that is lent again and again keeps its Settlement. */
    void give(Event &event, bool as_view) {
        if (settlements_.empty()) {
            event.settlement_ = add_settlement();
        } else {
            settlements_[0]->lend(events_[given_++]);
        }
        event.read(events_[0], as_view);
    }
    void take_back(Event &event) noexcept {
        constexpr long ours = 2;
        if (event.view.handle()) event.view = {};
        if (!core_.holds && event.settlement_.use_count() == ours) return;
        event.settlement_.reset();
        end();
    }

    /* Leaves out the events whose bodies do not parse. A polled consumer's batch may mix
     * subscriptions, and those that want views have a `user`. */
    template <class Message> Batch<Message> gather(bool as_view) {
        Batch<Message> batch;
        batch.items_.reserve(count_);
        settlements_.reserve(count_);
        while (given_ < count_) {
            const ncs_event *next = events_[given_];
            auto &item = batch.items_.emplace_back();
            Event &event = Batch<Message>::event_of(item);
            event.settlement_ = add_settlement();
            event.read(next, as_view || (core_.polled && ncs_event_user(next)));
            if constexpr (!std::is_same_v<Message, Event>) {
                if (event.type != ncs_type_name(type_of<Message>()))
                    throw InvalidError("a " + event.type + " came for a batch of " +
                                       type_name<Message>() + "; receive a Batch<> instead");
                if (parses(next, item.message)) continue;
                event.settle({NCS_OUTCOME_UNREADABLE, complaint<Message>().c_str()});
                batch.items_.pop_back();
            }
        }
        return batch;
    }

    /* From here on, only the program's copies answer for the events. */
    void end() noexcept {
        for (const auto &each : settlements_) each->end_loan();
        settlements_.clear();
    }

  private:
    static Call *&current() noexcept {
        static thread_local Call *call = nullptr;
        return call;
    }

    template <class Message> static std::string complaint() {
        return "a body does not parse as " + type_name<Message>();
    }

    const std::shared_ptr<Settlement> &add_settlement() {
        if (settlements_.capacity() == given_) settlements_.reserve(count_);
        settlements_.push_back(
            std::make_shared<Settlement>(events_[given_], core_.holds, core_.process));
        return settlements_[given_++];
    }

    void settle_bare(const ncs_event *event, const Outcome &outcome) const noexcept {
        outcome.mark(event);
        if (core_.holds) ncs_event_release(&event);
    }

    void fail(const char *reason) noexcept {
        core_.note_failed_handler(reason);
        settle({NCS_OUTCOME_RETRY, reason});
    }

    Core &core_;
    const ncs_event *const *events_;
    std::size_t count_, given_ = 0;
    bool owes_reply_ = false;
    Settlements &settlements_;
};

/* A C callback that passes its arguments on to one of a Core's. `channel` is for the log, and is
 * null for the one that the Core was opened on. */
template <class Work>
void call_back(void *user, const Work &work, const char *channel = nullptr) noexcept {
    std::shared_ptr<Core> core;
    {
        const std::lock_guard<std::mutex> held(registry().lock);
        auto found = registry().cores.find(reinterpret_cast<std::uintptr_t>(user));
        if (found != registry().cores.end()) core = found->second.lock();
    }
    if (core) core->guard(channel ? channel : core->channel.c_str(), [&] { work(*core); });
}

inline void tell_line(ncs_log_level level, const char *line, void *user) noexcept {
    call_back(user, [&](Core &core) {
        try {
            core.sink(static_cast<LogLevel>(level), line);
        } catch (...) { /* there is no other log to tell */
            std::fprintf(stderr, "libncs: the log sink failed on this line: %s\n", line);
        }
    });
}

inline void tell_state(ncs_state state, const char *channel, const char *why, void *user) noexcept {
    const auto tell = [&](Core &core) { core.on_state(static_cast<State>(state), channel, why); };
    call_back(user, tell, channel);
}

inline void tell_fate(ncs_fate fate, std::uint64_t first, std::uint64_t count, const char *why,
                      void *user) noexcept {
    call_back(user, [&](Core &core) { core.on_fate(static_cast<Fate>(fate), first, count, why); });
}

inline void tell_queued(std::uint64_t first, std::uint64_t count, const char *why,
                        void *user) noexcept {
    call_back(user, [&](Core &core) { core.on_queued(first, count, why); });
}

inline void tell_loss(const ncs_loss *loss, void *user) noexcept {
    const auto tell = [&](Core &core) {
        core.on_loss(
            {static_cast<LossReason>(loss->reason), loss->count, loss->channel, loss->message});
    };
    call_back(user, tell, loss->channel);
}

inline void tell_run(ncs_run run, const char *channel, void *user) noexcept {
    call_back(user, [&](Core &core) { core.on_run(static_cast<Run>(run), channel); });
}

inline void tell_supplier(const ncs_supplier_notice *notice, void *user) noexcept {
    const auto tell = [&](Core &core) {
        core.on_supplier({static_cast<SupplierChange>(notice->kind), notice->channel,
                          or_empty(notice->supplier), or_empty(notice->host), or_empty(notice->id),
                          or_empty(notice->type), notice->pid,
                          Time(std::chrono::nanoseconds(notice->time)), notice->present,
                          notice->missed, notice->message});
    };
    call_back(user, tell, notice->channel);
}

/* At exit, consumers stop before the statics that their handlers use are gone. Suppliers are
 * flushed but stay open, for other threads and for later destructors. */
inline void wind_down() noexcept {
    Registry &all = registry();
    if (all.process != getpid()) return;
    all.exiting = true;
    for (bool consumers : {true, false}) {
        for (std::uintptr_t id = 0;;) {
            std::unique_lock<std::mutex> held(all.lock);
            auto next = all.cores.upper_bound(id);
            if (next == all.cores.end()) break;
            id = next->first;
            const std::shared_ptr<Core> core = next->second.lock();
            held.unlock();
            if (core && !core->inherited()) core->wind_down(consumers);
        }
    }
}

/* A flush that says how many events it leaves behind. */
template <class Counters, auto Flush, auto Count, class C>
void flush_for_exit(const Core &core, C *supplier) noexcept {
    const ncs_status status = Flush(supplier, core.timeout_ms);
    if (status == NCS_OK || status == NCS_CLOSED) return;
    Counters stats{};
    stats.size = sizeof stats;
    Count(supplier, &stats); /* it cannot fail, and so leaves the last error */
    core.log("at exit, channel \"", core.channel, "\" has not accepted ",
             stats.published - stats.accepted, " of the events: ", ncs_last_error());
}

/* The handle is retained, so that closing may race with any call, and may be repeated. */
template <class C, auto Retain, auto Release, auto Close> struct CoreOf final : Core {
    using Handle = C;

    ~CoreOf() override {
        if (handle && !inherited()) Release(handle);
    }
    void adopt(C *opened) noexcept {
        Retain(opened);
        handle = opened;
    }
    ncs_status close() noexcept override {
        C *copy = handle;
        if (inherited()) return NCS_OK;
        Call::before_closing(*this);
        return Close(&copy);
    }
    void wind_down(bool consumers) noexcept override {
        C *open = handle;
        if (!open || consumers != std::is_same_v<C, ncs_consumer>) return;
        if constexpr (std::is_same_v<C, ncs_consumer>) close_and_log();
        if constexpr (std::is_same_v<C, ncs_supplier>)
            flush_for_exit<ncs_supplier_stats, ncs_flush, ncs_supplier_get_stats>(*this, open);
        if constexpr (std::is_same_v<C, ncs_realtime>)
            flush_for_exit<ncs_realtime_stats, ncs_realtime_flush, ncs_realtime_get_stats>(*this,
                                                                                           open);
    }

    std::atomic<C *> handle{nullptr};
};

using ClientCore = CoreOf<ncs_client, ncs_client_retain, ncs_client_release, ncs_client_close>;
using ConsumerCore =
    CoreOf<ncs_consumer, ncs_consumer_retain, ncs_consumer_release, ncs_consumer_close>;
using SupplierCore =
    CoreOf<ncs_supplier, ncs_supplier_retain, ncs_supplier_release, ncs_supplier_close>;
using RealtimeCore =
    CoreOf<ncs_realtime, ncs_realtime_retain, ncs_realtime_release, ncs_realtime_close>;

template <class Kind> struct Session {
    ~Session() {
        core->close_and_log();
    }
    std::shared_ptr<void> client; /* its Session, so that a client outlasts all that use it */
    std::shared_ptr<Kind> core = std::make_shared<Kind>();
};

/* What the four public classes share. */
template <class Kind> class Owner {
  public:
    Owner(Owner &&) noexcept = default;
    Owner &operator=(Owner &&) noexcept = default;

    /* Closes it now, and throws what the destructor would log. It may be repeated. */
    void close() {
        /* A copy, as closing destroys handlers, which may own this object. */
        if (const auto held = session_ ? session_->core : nullptr) check(held->close());
    }

  protected:
    Owner() : session_(std::make_shared<Session<Kind>>()) {
        Registry &all = registry();
        const std::lock_guard<std::mutex> held(all.lock);
        if (all.last == 0 && std::atexit(wind_down) != 0)
            throw Error(NCS_NO_MEMORY, "atexit has no room left");
        all.process = core().process;
        core().id = ++all.last;
        all.cores.emplace(core().id, session_->core);
    }
    Owner(const Owner<ClientCore> &client, const std::string &channel) : Owner() {
        core().client = client.handle();
        core().timeout_ms = client.core().timeout_ms;
        core().channel = channel;
        core().parent = client.session_->core;
        session_->client = client.session_;
    }
    ~Owner() = default;

    const std::shared_ptr<Kind> &shared_core() const {
        if (!session_) throw ClosedError("the object was moved from");
        return session_->core;
    }
    Kind &core() const {
        return *shared_core();
    }
    typename Kind::Handle *handle() const {
        return core().handle;
    }
    typename Kind::Handle *handle_or_null() const noexcept {
        return session_ ? session_->core->handle.load() : nullptr;
    }
    int limit(const std::optional<Timeout> &given) const {
        return given ? given->milliseconds() : core().timeout_ms;
    }

    template <class Open, class Options> void open(Open call, Options &chosen) {
        chosen.size = sizeof chosen;
        chosen.user = core().user();
        typename Kind::Handle *opened = nullptr;
        check(call(core().client, text(core().channel), &chosen, &opened));
        core().adopt(opened);
    }

    /* For the options that both kinds of supplier have. */
    template <class Given, class Options> void choose_for_supplier(Given &given, Options &chosen) {
        chosen.name = text_or_default(given.name);
        chosen.buffer_size = given.buffer_size;
        chosen.timeout_ms = option(given.timeout);
        core().timeout_ms = limit(given.timeout);
        if ((core().on_state = std::move(given.on_state))) chosen.on_state = tell_state;
        if ((core().on_fate = std::move(given.on_fate))) chosen.on_fate = tell_fate;
        if ((core().on_queued = std::move(given.on_queued))) chosen.on_queued = tell_queued;
    }

    template <class Counters>
    Stats<Counters> read_stats(ncs_status (*call)(typename Kind::Handle *, Counters *)) const {
        Stats<Counters> stats{};
        stats.size = sizeof(Counters);
        check(call(handle(), &stats));
        stats.handler_errors = core().errors;
        return stats;
    }

  private:
    template <class> friend class Owner;
    std::shared_ptr<Session<Kind>> session_;
};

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

} // namespace detail

/* A program's connections. They last until this and all that were opened on it are destroyed, or
 * until close(), which closes those too. */
class Client : public detail::Owner<detail::ClientCore> {
  public:
    /* `naming` is an endpoint or "local:". Empty means $NCS_NAMING, or else tcp://127.0.0.1:7300.
     */
    explicit Client(const std::string &naming = {}, ClientOptions options = {}) {
        ncs_client_options chosen{};
        chosen.size = sizeof chosen;
        chosen.name = detail::text_or_default(options.name);
        chosen.timeout_ms = detail::option(options.timeout);
        chosen.wait_ms = detail::option(options.wait);
        chosen.no_reconnect = !options.reconnect;
        chosen.idle_ms = detail::option(options.idle);
        chosen.check_interval_ms = detail::option(options.check_interval);
        chosen.log_level = static_cast<ncs_log_level>(options.log_level);
        if ((core().sink = std::move(options.log))) chosen.log = detail::tell_line;
        chosen.log_user = core().user();
        chosen.local_memory = options.local_memory;
        if (options.key) chosen.key = detail::text(*options.key);
        if (options.server_key) chosen.server_key = detail::text(*options.server_key);
        core().timeout_ms = limit(options.timeout);
        detail::check(ncs_client_open(detail::text_or_default(naming), &chosen, &core().client));
        core().adopt(core().client);
    }

    /* The one that suppliers and consumers use when given none. It is opened on first use. */
    static const Client &shared() {
        static const Client *const only = new Client;
        return *only;
    }

    /* Makes the calls that are now waiting throw InterruptedError. Safe in a signal handler. */
    void interrupt() const noexcept {
        if (ncs_client *open = handle_or_null()) ncs_client_interrupt(open);
    }

    /* The calls of <ncs/admin.h>. Reports are JSON text. */
    std::string names() const {
        return detail::fetch(ncs_admin_names, handle());
    }
    std::string channels() const {
        return detail::fetch(ncs_admin_channels, handle());
    }
    std::string overview() const {
        return detail::fetch(ncs_admin_overview, handle());
    }
    std::string info(const std::string &channel) const {
        return detail::fetch(ncs_admin_info, handle(), detail::text(channel));
    }
    /* Each type's name, with its schema as .proto text. */
    std::map<std::string, std::string> types(const std::string &channel) const {
        ncs_type **list = nullptr;
        std::size_t count = 0;
        detail::check(ncs_admin_types(handle(), detail::text(channel), &list, &count));
        const std::shared_ptr<void> owner(list, [list, count](void *) {
            for (std::size_t i = 0; i < count; i++) ncs_type_release(&list[i]);
            ncs_free(list);
        });
        std::map<std::string, std::string> schemas;
        for (std::size_t i = 0; i < count; i++)
            schemas[ncs_type_name(list[i])] = detail::fetch(ncs_type_to_proto, list[i]);
        return schemas;
    }
    void suspend(const std::string &channel, const std::string &consumer) const {
        detail::check(ncs_admin_suspend(handle(), detail::text(channel), detail::text(consumer)));
    }
    void resume(const std::string &channel, const std::string &consumer) const {
        detail::check(ncs_admin_resume(handle(), detail::text(channel), detail::text(consumer)));
    }
    void kick(const std::string &channel, const std::string &consumer) const {
        detail::check(ncs_admin_kick(handle(), detail::text(channel), detail::text(consumer)));
    }
    void release_name(const std::string &channel, const std::string &consumer) const {
        detail::check(
            ncs_admin_release_name(handle(), detail::text(channel), detail::text(consumer)));
    }
    std::uint64_t purge(const std::string &channel) const {
        std::uint64_t count = 0;
        detail::check(ncs_admin_purge(handle(), detail::text(channel), &count));
        return count;
    }
    /* Gives an exact account as JSON. An empty `type` or `schema` stands for all. */
    std::string purge_events(const std::string &channel, const std::string &type = {},
                             const std::string &schema = {},
                             std::optional<Timeout> timeout = {}) const {
        return detail::fetch(ncs_admin_purge_events, handle(), detail::text(channel),
                             type.empty() ? nullptr : detail::text(type),
                             schema.empty() ? nullptr : detail::text(schema), limit(timeout));
    }
    /* In these three, an empty `consumer` or `filter` stands for all. */
    DeadLetters dead_letters(const std::string &channel, const std::string &consumer = {},
                             const std::string &filter = {}, std::uint64_t cursor = 0) const {
        std::string json = detail::fetch(ncs_admin_dead_letters, handle(), detail::text(channel),
                                         detail::text_or_default(consumer),
                                         detail::text_or_default(filter), &cursor);
        return {std::move(json), cursor};
    }
    std::uint64_t retry_dead(const std::string &channel, const std::string &consumer = {},
                             const std::string &filter = {}) const {
        std::uint64_t count = 0;
        detail::check(ncs_admin_retry_dead(handle(), detail::text(channel),
                                           detail::text_or_default(consumer),
                                           detail::text_or_default(filter), &count));
        return count;
    }
    std::uint64_t purge_dead(const std::string &channel, const std::string &consumer = {},
                             const std::string &filter = {}) const {
        std::uint64_t count = 0;
        detail::check(ncs_admin_purge_dead(handle(), detail::text(channel),
                                           detail::text_or_default(consumer),
                                           detail::text_or_default(filter), &count));
        return count;
    }
    std::uint64_t set_aside(const std::string &channel, const std::string &consumer) const {
        std::uint64_t count = 0;
        detail::check(
            ncs_admin_set_aside(handle(), detail::text(channel), detail::text(consumer), &count));
        return count;
    }
    void destroy(const std::string &channel) const {
        detail::check(ncs_admin_destroy(handle(), detail::text(channel)));
    }
    void run_start(const std::string &channel, std::optional<Timeout> timeout = {}) const {
        detail::check(ncs_run_start(handle(), detail::text(channel), limit(timeout)));
    }
    void run_stop(const std::string &channel, std::optional<Timeout> timeout = {}) const {
        detail::check(ncs_run_stop(handle(), detail::text(channel), limit(timeout)));
    }
    std::string run_terminate(const std::string &channel,
                              std::optional<Timeout> timeout = {}) const {
        return detail::fetch(ncs_run_terminate, handle(), detail::text(channel), limit(timeout));
    }
};

/* Publishes the listed types on one channel, or any type if none is listed. */
template <class... Messages> class Supplier : public detail::Owner<detail::SupplierCore> {
  public:
    explicit Supplier(const std::string &channel, SupplierOptions options = {})
        : Supplier(Client::shared(), channel, std::move(options)) {
    }
    Supplier(const Client &client, const std::string &channel, SupplierOptions options = {})
        : Owner(client, channel) {
        ncs_supplier_options chosen{};
        choose_for_supplier(options, chosen);
        chosen.group = detail::text_or_default(options.group);
        open(ncs_supplier_open, chosen);
    }

    /* Returns the event's number, as on_fate will tell it, once the event is in the buffer. */
    template <class Message>
    std::uint64_t publish(const Message &message, const PublishOptions &options = {}) {
        const ncs_type *type = detail::type_of<Message, Messages...>();
        std::uint64_t number = 0;
        const detail::Envelope envelope(options, &number);
        if (envelope.fault()) throw InvalidError(envelope.fault());
        const std::size_t size = detail::measure(message);
        std::array<std::uint8_t, 1024> small;
        std::vector<std::uint8_t> large(size > small.size() ? size : 0);
        std::uint8_t *body = large.empty() ? small.data() : large.data();
        message.SerializeWithCachedSizesToArray(body);
        detail::check(ncs_publish_bytes(handle(), type, body, size, envelope.options()));
        return number;
    }

    /* The same for a type with no schema, whose body is any bytes. */
    std::uint64_t publish_bytes(const std::string &type, const void *body, std::size_t size,
                                const PublishOptions &options = {}) {
        return publish_opaque(ncs_publish_bytes, type, options, body, size);
    }

    /* Lends bytes to fill, which may at first hold an earlier event of this supplier. */
    [[nodiscard]] Buffer borrow(std::size_t size) {
        ncs_buffer *borrowed = nullptr;
        detail::check(ncs_supplier_borrow(handle(), size, &borrowed));
        return Buffer(borrowed);
    }

    /* publish_bytes with no copy. Consumers read those very bytes, so write to them no more. */
    std::uint64_t publish_buffer(const std::string &type, const Buffer &filled,
                                 const PublishOptions &options = {}) {
        if (!filled.handle()) throw InvalidError("the buffer was moved from, or never borrowed");
        return publish_opaque(ncs_publish_buffer, type, options, filled.handle());
    }

    /* The most bytes in an event of its channel, as the service last said. */
    std::size_t max_event_size() const {
        return ncs_supplier_max_event_size(handle());
    }

    /* Publishes each message of a range, until one fails. */
    template <class Range>
    void publish_all(const Range &range, const PublishOptions &options = {}) {
        for (const auto &message : range) publish(message, options);
    }

    /* Has one responder handle the message, and gives its reply: as a Reply, or else unparsed as an
     * Event. It throws RequestFailedError, NotBegunError or MaybeBegunError. Any other Error means
     * that nothing was sent. */
    template <class Reply = Event, class Message>
    Reply request(const Message &message, std::optional<Timeout> timeout = {},
                  const PublishOptions &options = {}) {
        const ncs_event *reply = nullptr;
        detail::check(send_request<Reply>(ncs_request_bytes, message, timeout, options, &reply));
        return detail::take_reply<Reply>(reply);
    }

    /* The same with a future, which gives the reply or throws one of those three. The client's
     * callback thread makes it ready, so do not wait for it in on_state, on_fate or on_queued. */
    template <class Reply = Event, class Message>
    std::future<Reply> request_async(const Message &message, std::optional<Timeout> timeout = {},
                                     const PublishOptions &options = {}) {
        auto promise = std::make_unique<std::promise<Reply>>();
        std::future<Reply> future = promise->get_future();
        const ncs_status status =
            send_request<Reply>(ncs_request_bytes_async, message, timeout, options,
                                detail::tell_reply<Reply>, promise.get());
        if (status != NCS_NOT_BEGUN) detail::check(status);
        void *handed_over = promise.release();
        if (status) detail::tell_reply<Reply>(status, nullptr, handed_over);
        return future;
    }

    void flush(std::optional<Timeout> timeout = {}) {
        detail::check(ncs_flush(handle(), limit(timeout)));
    }
    void finish(std::optional<Timeout> timeout = {}) {
        detail::check(ncs_supplier_finish(handle(), limit(timeout)));
    }
    void await_worker(std::optional<Timeout> timeout = {}) {
        detail::check(ncs_supplier_await_worker(handle(), limit(timeout)));
    }
    SupplierStats stats() const {
        return read_stats(ncs_supplier_get_stats);
    }

  private:
    template <class Reply, class Call, class Message, class... Outcome>
    ncs_status send_request(Call call, const Message &message,
                            const std::optional<Timeout> &timeout, const PublishOptions &options,
                            Outcome... outcome) {
        const ncs_type *type = detail::type_of<Message, Messages...>();
        if constexpr (!std::is_same_v<Reply, Event>) detail::type_of<Reply>();
        if (limit(timeout) == NCS_FOREVER) throw InvalidError("a request cannot wait forever");
        const detail::Envelope envelope(options, nullptr);
        if (envelope.fault()) throw InvalidError(envelope.fault());
        const std::vector<std::uint8_t> body = detail::encode(message);
        return call(handle(), type, body.data(), body.size(), envelope.options(), limit(timeout),
                    outcome...);
    }

    template <class Call, class... Body>
    std::uint64_t publish_opaque(Call call, const std::string &type, const PublishOptions &options,
                                 Body... body) {
        std::uint64_t number = 0;
        const detail::Envelope envelope(options, &number);
        if (envelope.fault()) throw InvalidError(envelope.fault());
        detail::check(call(handle(), detail::opaque_type(type), body..., envelope.options()));
        return number;
    }
};

/* What a real-time publish gives. It is true if the event was published. */
struct [[nodiscard]] Published {
    ncs_status status;
    std::uint64_t number;
    const char *error; /* "", or the cause, valid until this thread's next call */

    explicit operator bool() const noexcept {
        return status == NCS_OK;
    }
};

/* Publishes the listed types from threads that must never wait. Opening declares them in the
 * default domain. */
template <class... Messages> class RealtimeSupplier : public detail::Owner<detail::RealtimeCore> {
    static_assert(sizeof...(Messages) > 0, "name its types, as in RealtimeSupplier<Reading>");

  public:
    explicit RealtimeSupplier(const std::string &channel, RealtimeOptions options = {})
        : RealtimeSupplier(Client::shared(), channel, std::move(options)) {
    }
    RealtimeSupplier(const Client &client, const std::string &channel, RealtimeOptions options = {})
        : Owner(client, channel) {
        for (const auto *file : {Messages::descriptor()->file()...})
            if (file->options().optimize_for() == google::protobuf::FileOptions::CODE_SIZE)
                throw InvalidError(std::string(file->name()) +
                                   " has optimize_for = CODE_SIZE, so its encoding allocates");
        ncs_realtime_options chosen{};
        choose_for_supplier(options, chosen);
        chosen.capacity = options.capacity;
        chosen.max_event_size = options.max_event_size;
        chosen.overflow = static_cast<ncs_overflow>(options.overflow);
        chosen.send_interval_ms = detail::option(options.send_interval);
        open(ncs_realtime_open, chosen);
        declare({});
    }

    /* Prepares for events in another domain. It waits for the service. */
    void declare(const std::string &domain) {
        for (const ncs_type *type : types_)
            detail::check(
                ncs_realtime_declare_bytes(handle(), type, detail::text_or_default(domain)));
    }

    /* Real-time: no allocation, lock, system call or exception. Make `options` beforehand. */
    template <class Message>
    Published publish(const Message &message, const PublishOptions &options = {}) noexcept {
        static_assert((std::is_same_v<Message, Messages> || ...),
                      "this message is not among the supplier's template arguments");
        const ncs_type *type = nullptr;
        std::size_t index = 0;
        ((type = std::is_same_v<Message, Messages> ? types_[index] : type, index++), ...);
        std::uint64_t number = 0;
        const detail::Envelope envelope(options, &number);
        ncs_realtime *supplier = handle_or_null();
        if (!supplier) return {NCS_CLOSED, 0, "the object was moved from"};
        if (envelope.fault()) return {NCS_INVALID, 0, envelope.fault()};
        if (!message.IsInitialized()) return {NCS_INVALID, 0, "required fields are not set"};
        const auto write = [](std::uint8_t *body, const void *source) noexcept {
            static_cast<const Message *>(source)->SerializeWithCachedSizesToArray(body);
        };
        const ncs_status status = ncs_realtime_publish_in_place(
            supplier, type, message.ByteSizeLong(), write, &message, envelope.options());
        return {status, number, status ? ncs_last_error() : ""};
    }

    /* Real-time. */
    std::size_t queue_length() const noexcept {
        return ncs_realtime_queue_length(handle_or_null());
    }

    void flush(std::optional<Timeout> timeout = {}) {
        detail::check(ncs_realtime_flush(handle(), limit(timeout)));
    }
    void finish(std::optional<Timeout> timeout = {}) {
        detail::check(ncs_realtime_finish(handle(), limit(timeout)));
    }
    RealtimeStats stats() const {
        return read_stats(ncs_realtime_get_stats);
    }

  private:
    std::array<const ncs_type *, sizeof...(Messages)> types_{detail::type_of<Messages>()...};
};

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
        chosen.acknowledgement = options.explicit_ack ? NCS_ACK_EXPLICIT : NCS_ACK_AUTO;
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

    /* For a polled consumer. It returns when it has `most` events, or at the timeout with those
     * that have come, which may be none. The program settles them; see Batch::acknowledge. Unless
     * one type is named here or listed, it gives a Batch<>. */
    template <class Named = void>
    [[nodiscard]] auto receive_batch(std::size_t most, std::optional<Timeout> timeout = {}) {
        using Message = typename detail::FirstNamed<Named, Only, Event>::type;
        if constexpr (!std::is_same_v<Message, Event>) detail::type_of<Message, Messages...>();
        const std::shared_ptr<detail::Core> kept = shared_core(); /* on_loss may destroy this */
        std::vector<const ncs_event *> events(most);
        std::size_t count = 0;
        const ncs_status status =
            ncs_receive_batch(handle(), limit(timeout), events.data(), most, &count);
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
