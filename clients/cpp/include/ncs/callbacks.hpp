/* The functions that libncs calls, which pass their arguments on to the program's. */
#ifndef NCS_CALLBACKS_HPP
#define NCS_CALLBACKS_HPP

#include <ncs/core.hpp>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>

namespace ncs::detail {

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

} // namespace ncs::detail

#endif
