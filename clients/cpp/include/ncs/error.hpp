/* Failures as exceptions, with a class for each status that a program may want to tell apart. */
#ifndef NCS_ERROR_HPP
#define NCS_ERROR_HPP

#include <ncs.h>
#include <ncs/binding.h>

#include <stdexcept>
#include <string>

namespace ncs {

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

} // namespace ncs

#endif
