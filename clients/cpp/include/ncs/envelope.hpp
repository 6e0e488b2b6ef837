/* An event's domain, name, header and filterable data, on their way to and from libncs. */
#ifndef NCS_ENVELOPE_HPP
#define NCS_ENVELOPE_HPP

#include <ncs/arguments.hpp>
#include <ncs/options.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <variant>

namespace ncs::detail {

/* A view of PublishOptions for libncs, made with no allocation. */
class Envelope {
  public:
    Envelope(const PublishOptions &given, std::uint64_t *number) noexcept {
        options_.size = sizeof options_;
        options_.number = number;
        if (!given.domain.empty()) options_.domain = view(given.domain);
        if (!given.name.empty()) options_.name = view(given.name);
        options_.header = view(given.header, header_, options_.header_count);
        options_.data = view(given.data, data_, options_.data_count);
    }
    Envelope(const Envelope &) = delete;
    Envelope &operator=(const Envelope &) = delete;

    /* Why it may not be published, or null. */
    const char *fault() const noexcept {
        return fault_;
    }
    const ncs_publish_options *options() const noexcept {
        return &options_;
    }

  private:
    using Room = std::array<ncs_property, 128>;

    const char *view(const std::string &given) noexcept {
        if (given.find('\0') != std::string::npos) fault_ = has_nul;
        return given.c_str();
    }

    const ncs_property *view(const Properties &given, Room &room, std::size_t &count) noexcept {
        if (given.size() > room.size()) fault_ = "the header and the data may each have 128 names";
        for (; count < std::min(given.size(), room.size()); count++) {
            const Value *value = &given[count].value;
            ncs_property &out = room[count];
            out.name = view(given[count].name);
            out.kind = static_cast<ncs_kind>(NCS_BOOLEAN + value->index());
            if (const auto *truth = std::get_if<bool>(value)) out.value.boolean = *truth;
            if (const auto *whole = std::get_if<std::int64_t>(value)) out.value.integer = *whole;
            if (const auto *real = std::get_if<double>(value)) out.value.real = *real;
            if (const auto *words = std::get_if<std::string>(value))
                out.value.string = view(*words);
        }
        return count ? room.data() : nullptr;
    }

    ncs_publish_options options_{};
    const char *fault_ = nullptr;
    Room header_, data_;
};

inline void read(const ncs_event *event, decltype(ncs_event_data) *part, Properties &out) {
    std::size_t count = 0;
    out.clear();
    for (const ncs_property *each = part(event, &count); count--; each++) {
        if (each->kind == NCS_BOOLEAN) out.emplace_back(each->name, each->value.boolean);
        if (each->kind == NCS_INTEGER) out.emplace_back(each->name, each->value.integer);
        if (each->kind == NCS_REAL) out.emplace_back(each->name, each->value.real);
        if (each->kind == NCS_STRING) out.emplace_back(each->name, each->value.string);
    }
}

} // namespace ncs::detail

#endif
