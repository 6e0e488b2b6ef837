/* Reading the reply to a request. */
#ifndef NCS_REPLY_HPP
#define NCS_REPLY_HPP

#include <ncs/event.hpp>

#include <exception>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace ncs::detail {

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

} // namespace ncs::detail

#endif
