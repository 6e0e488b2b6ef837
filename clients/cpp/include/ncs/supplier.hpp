/* Publishing events and making requests. */
#ifndef NCS_SUPPLIER_HPP
#define NCS_SUPPLIER_HPP

#include <ncs/client.hpp>
#include <ncs/reply.hpp>

#include <array>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ncs {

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
        const ncs_type *type = detail::type_of<Message, Messages...>();
        const std::vector<std::uint8_t> body = detail::encode(message);
        return await_reply<Reply>({type, body.data(), body.size(), timeout, options});
    }

    /* The same with a future, which gives the reply or throws one of those three. The client's
     * callback thread makes it ready, so do not wait for it in on_state, on_fate or on_queued.
     * Destroying the future neither waits nor withdraws the request. */
    template <class Reply = Event, class Message>
    std::future<Reply> request_async(const Message &message, std::optional<Timeout> timeout = {},
                                     const PublishOptions &options = {}) {
        const ncs_type *type = detail::type_of<Message, Messages...>();
        const std::vector<std::uint8_t> body = detail::encode(message);
        return promise_reply<Reply>({type, body.data(), body.size(), timeout, options});
    }

    /* Both for a type with no schema, whose body is any bytes. */
    template <class Reply = Event>
    Reply request_bytes(const std::string &type, const void *body, std::size_t size,
                        std::optional<Timeout> timeout = {}, const PublishOptions &options = {}) {
        return await_reply<Reply>({detail::opaque_type(type), body, size, timeout, options});
    }
    template <class Reply = Event>
    std::future<Reply> request_bytes_async(const std::string &type, const void *body,
                                           std::size_t size, std::optional<Timeout> timeout = {},
                                           const PublishOptions &options = {}) {
        return promise_reply<Reply>({detail::opaque_type(type), body, size, timeout, options});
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
    struct Request {
        const ncs_type *type;
        const void *body;
        std::size_t size;
        std::optional<Timeout> timeout;
        const PublishOptions &options;
    };

    template <class Reply> Reply await_reply(const Request &asked) {
        const ncs_event *reply = nullptr;
        detail::check(send_request<Reply>(ncs_request_bytes, asked, &reply));
        return detail::take_reply<Reply>(reply);
    }

    template <class Reply> std::future<Reply> promise_reply(const Request &asked) {
        auto promise = std::make_unique<std::promise<Reply>>();
        std::future<Reply> future = promise->get_future();
        const ncs_status status = send_request<Reply>(ncs_request_bytes_async, asked,
                                                      detail::tell_reply<Reply>, promise.get());
        if (status != NCS_NOT_BEGUN) detail::check(status);
        void *handed_over = promise.release();
        if (status) detail::tell_reply<Reply>(status, nullptr, handed_over);
        return future;
    }

    template <class Reply, class Call, class... Outcome>
    ncs_status send_request(Call call, const Request &asked, Outcome... outcome) {
        if constexpr (!std::is_same_v<Reply, Event>) detail::type_of<Reply>();
        const int timeout_ms = limit(asked.timeout);
        if (timeout_ms == NCS_FOREVER) throw InvalidError("a request cannot wait forever");
        const detail::Envelope envelope(asked.options, nullptr);
        if (envelope.fault()) throw InvalidError(envelope.fault());
        return call(handle(), asked.type, asked.body, asked.size, envelope.options(), timeout_ms,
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

} // namespace ncs

#endif
