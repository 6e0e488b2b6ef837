/* Text and timeouts as libncs takes them, and the text that it hands over. */
#ifndef NCS_ARGUMENTS_HPP
#define NCS_ARGUMENTS_HPP

#include <ncs/values.hpp>

#include <memory>
#include <optional>
#include <string>

namespace ncs::detail {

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

} // namespace ncs::detail

#endif
