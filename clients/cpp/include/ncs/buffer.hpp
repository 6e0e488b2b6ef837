/* Bytes that libncs lends, so that a large body is not copied. */
#ifndef NCS_BUFFER_HPP
#define NCS_BUFFER_HPP

#include <ncs/buffer.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#if __cplusplus >= 202002L
#include <span>
#endif

namespace ncs {

namespace detail {

struct ReleaseBuffer {
    pid_t process = 0;

    void operator()(ncs_buffer *old) const noexcept {
        if (process == getpid()) ncs_buffer_release(&old);
    }
};

using OwnedBuffer = std::unique_ptr<ncs_buffer, ReleaseBuffer>;

/* Bytes that stay valid for as long as this holds them, also after everything is closed. A pointer
 * or a span does not hold them. */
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

} // namespace ncs

#endif
