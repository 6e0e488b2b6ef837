/* Publishing from threads that must never wait. */
#ifndef NCS_REALTIME_HPP
#define NCS_REALTIME_HPP

#include <ncs/client.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace ncs {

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

} // namespace ncs

#endif
