/* Times, timeouts, and the named values of a header or of filterable data. */
#ifndef NCS_VALUES_HPP
#define NCS_VALUES_HPP

#include <ncs/error.hpp>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace ncs {

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;

namespace detail {

/* Rounded up, so that a short wait does not become none. */
template <class Unit, class Integer, class Rep, class Period>
Integer count_of(std::chrono::duration<Rep, Period> span, const char *complaint) {
    long double count = std::ceil(std::chrono::duration<long double, Unit>(span).count());
    if (!(std::abs(count) <= std::numeric_limits<Integer>::max())) throw InvalidError(complaint);
    return static_cast<Integer>(count);
}

} // namespace detail

/* Any std::chrono duration from 0 to 24 days, or ncs::forever. */
class Timeout {
  public:
    template <class Rep, class Period> Timeout(std::chrono::duration<Rep, Period> span) {
        const char *complaint = "a timeout must be from 0 to 24 days, or ncs::forever";
        if (span < span.zero()) throw InvalidError(complaint);
        if (span != span.max()) milliseconds_ = detail::count_of<std::milli, int>(span, complaint);
    }
    /* As libncs takes it. */
    int milliseconds() const noexcept {
        return milliseconds_;
    }

  private:
    int milliseconds_ = NCS_FOREVER;
};

inline constexpr auto forever = std::chrono::milliseconds::max();

using Value = std::variant<bool, std::int64_t, double, std::string>;

namespace detail {

template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
Value value_of(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
        return number;
    } else if constexpr (std::is_floating_point_v<Number>) {
        return static_cast<double>(number);
    } else {
        if (number > 0 && static_cast<std::uint64_t>(number) > INT64_MAX)
            throw InvalidError("an integer property must be below 2^63");
        return static_cast<std::int64_t>(number);
    }
}

inline Value value_of(std::string_view text) {
    return std::string(text);
}

template <class Rep, class Period> Value value_of(std::chrono::duration<Rep, Period> span) {
    return count_of<std::nano, std::int64_t>(span, "a duration or time must be within 292 years");
}

template <class Span> Value value_of(std::chrono::time_point<std::chrono::system_clock, Span> at) {
    return value_of(at.time_since_epoch());
}

} // namespace detail

/* A named value of the header or the filterable data. A duration or a time becomes nanoseconds. */
struct Property {
    template <class Given> Property(std::string key, const Given &given) : name(std::move(key)) {
        if constexpr (std::is_same_v<Given, Value>)
            value = given;
        else
            value = detail::value_of(given);
    }
    std::string name;
    Value value;
};

using Properties = std::vector<Property>;

/* The value of that name, or null. */
inline const Value *find(const Properties &properties, std::string_view name) noexcept {
    for (const Property &each : properties)
        if (each.name == name) return &each.value;
    return nullptr;
}

} // namespace ncs

#endif
