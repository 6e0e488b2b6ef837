/* The MCAP format (https://mcap.dev/spec), and how events are stored in it.
 * docs/reference/recording.md describes the same layout for users.
 *
 * Each pair of a channel and a type is one MCAP channel, whose topic is the channel's name. Each
 * event is one message. Its log_time is the time of acceptance, its publish_time is the supplier's
 * time, and its sequence is the low 32 bits of ncs_event_count.
 *
 * Integers are little-endian. A string is a uint32 length and then that many bytes, and so is an
 * array or a map. */
#ifndef CLI_MCAP_FORMAT_H
#define CLI_MCAP_FORMAT_H

#define MCAP_MAGIC "\x89MCAP0\r\n"

enum {
    MCAP_MAGIC_SIZE = 8,
    MCAP_RECORD_PREFIX_SIZE = 9,  /* the opcode, and the content's length as a uint64 */
    MCAP_MESSAGE_PREFIX_SIZE = 22 /* channel_id, sequence, log_time and publish_time */
};

typedef enum mcap_opcode {
    MCAP_HEADER = 0x01,
    MCAP_FOOTER = 0x02,
    MCAP_SCHEMA = 0x03,
    MCAP_CHANNEL = 0x04,
    MCAP_MESSAGE = 0x05,
    MCAP_CHUNK = 0x06,
    MCAP_MESSAGE_INDEX = 0x07,
    MCAP_CHUNK_INDEX = 0x08,
    MCAP_ATTACHMENT = 0x09,
    MCAP_ATTACHMENT_INDEX = 0x0a,
    MCAP_STATISTICS = 0x0b,
    MCAP_METADATA = 0x0c,
    MCAP_METADATA_INDEX = 0x0d,
    MCAP_SUMMARY_OFFSET = 0x0e,
    MCAP_DATA_END = 0x0f,

    /* A private record, which other readers skip. It describes the message that directly follows it
     * in the same chunk, and no other:
     *
     *     uint8   flags                     MCAP_FLAG_REQUEST, or 0
     *     string  domain, name, supplier    in place of those in the channel's metadata
     *     array   header, data              of properties
     *
     * A property is a string with its name, a uint8 with its ncs_kind, and its value: a uint8 for a
     * boolean, an int64, the 8 bytes of a double, or a string. Later releases may append fields.
     *
     * A message without this record has the domain, name and supplier of its channel's metadata. It
     * has no header and no data, and is no request. Other tools may use the opcode too, so it has
     * this meaning only before a message whose channel has MCAP_KEY_DOMAIN. */
    MCAP_ENVELOPE = 0x80,
} mcap_opcode;

enum { MCAP_FLAG_REQUEST = 1 };

/* The header's library is this, and then the version. Its profile is empty. */
#define MCAP_LIBRARY "ncservice "

/* The schema's name is always the type's. A type with a schema has MCAP_PROTOBUF as the encoding of
 * both its schema and its messages. An opaque type's schema has no encoding and no data, and its
 * messages have the encoding MCAP_OPAQUE. */
#define MCAP_PROTOBUF "protobuf"
#define MCAP_OPAQUE "application/octet-stream"

/* Every channel's metadata has these three keys, with the values of its first event. */
#define MCAP_KEY_DOMAIN "ncs.domain"
#define MCAP_KEY_NAME "ncs.name"
#define MCAP_KEY_SUPPLIER "ncs.supplier"

/* The name of a metadata record that tells of events that the recording lacks. Its keys are
 * "channel", "reason" (see ncs_loss_reason_name), "count" (decimal, or "unknown"), "time" (when the
 * recorder was told, in decimal nanoseconds since 1970) and "message" (a sentence for people). */
#define MCAP_LOSS "ncs.loss"

#endif
