/* Opening and closing the handles of libncs, also at exit. Each public object has a Session, which
 * closes its handle. */
#ifndef NCS_OWNER_HPP
#define NCS_OWNER_HPP

#include <ncs/call.hpp>
#include <ncs/callbacks.hpp>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace ncs::detail {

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

/* What the public classes share. */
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

} // namespace ncs::detail

#endif
