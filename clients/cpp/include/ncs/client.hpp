/* The client, with the calls that look at channels and manage them. */
#ifndef NCS_CLIENT_HPP
#define NCS_CLIENT_HPP

#include <ncs/owner.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace ncs {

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

} // namespace ncs

#endif
