/* The types of generated message classes, and the encoding and parsing of their bodies. */
#ifndef NCS_MESSAGE_HPP
#define NCS_MESSAGE_HPP

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <ncs/error.hpp>

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

namespace ncs {

namespace detail {

inline std::shared_ptr<const ncs_type> own(ncs_type *type) {
    return {type, [](ncs_type *old) { ncs_type_release(&old); }};
}

inline void add_file(const google::protobuf::FileDescriptor *file, std::set<const void *> &added,
                     google::protobuf::FileDescriptorSet &set) {
    if (!added.insert(file).second) return;
    for (int i = 0; i < file->dependency_count(); i++) add_file(file->dependency(i), added, set);
    google::protobuf::FileDescriptorProto *copy = set.add_file();
    file->CopyTo(copy);
    file->CopyJsonNameTo(copy);
}

template <class Message>
inline constexpr bool is_generated =
    std::conjunction_v<std::is_convertible<Message *, const google::protobuf::Message *>,
                       std::negation<std::is_abstract<Message>>>;

/* Kept for good, as static destructors may still publish. An empty list admits every type. */
template <class Message, class... Listed> const ncs_type *type_of() {
    using Full = google::protobuf::Message;
    constexpr bool lite = std::is_base_of_v<google::protobuf::MessageLite, Message> &&
                          !std::is_base_of_v<Full, Message>;
    constexpr bool generated = is_generated<Message>;
    static_assert(!lite, "a lite message has no schema to offer: generate it without "
                         "optimize_for = LITE_RUNTIME and --cpp_out=lite");
    static_assert(lite || generated, "an event must be of a class that protoc --cpp_out generated");
    static_assert(sizeof...(Listed) == 0 || (std::is_same_v<Message, Listed> || ...),
                  "this message is not among the supplier's or consumer's template arguments");
    static const ncs_type *const type = [] {
        ncs_type *made = nullptr;
        if constexpr (generated) {
            std::set<const void *> added;
            google::protobuf::FileDescriptorSet set;
            add_file(Message::descriptor()->file(), added, set);
            const std::string bytes = set.SerializeAsString();
            const std::string name(Message::descriptor()->full_name());
            check(ncs_type_from_descriptor_set(bytes.data(), bytes.size(), name.c_str(), &made));
        }
        return made;
    }();
    return type;
}

/* The size of its body. It throws if the message may not be sent. */
template <class Message> std::size_t measure(const Message &message) {
    if (!message.IsInitialized())
        throw InvalidError("required fields are not set: " + message.InitializationErrorString());
    const std::size_t size = message.ByteSizeLong();
    if (size > NCS_MAX_EVENT_SIZE)
        throw TooLargeError("a body of " + std::to_string(size) +
                            " bytes is past the limit of 256 MiB");
    return size;
}

template <class Message> std::vector<std::uint8_t> encode(const Message &message) {
    std::vector<std::uint8_t> body(measure(message));
    if (!body.empty()) message.SerializeWithCachedSizesToArray(body.data());
    return body;
}

template <class Message> bool parses(const ncs_event *event, Message &message) {
    std::size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    return message.ParseFromArray(body, static_cast<int>(size));
}

} // namespace detail

/* The name of a message's type on a channel: its full protobuf name. */
template <class Message> std::string type_name() {
    return ncs_type_name(detail::type_of<Message>());
}

} // namespace ncs

#endif
