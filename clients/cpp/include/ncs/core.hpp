/* The state behind each public object. libncs never sees the address of a public object, so those
 * may move or go at any time. Its Core stays for as long as a handler runs. */
#ifndef NCS_CORE_HPP
#define NCS_CORE_HPP

#include <ncs/arguments.hpp>
#include <ncs/options.hpp>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

namespace ncs::detail {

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

} // namespace ncs::detail

#endif
