/* Event types known at run time: a protobuf message's full name with its schema. Programs with
 * generated C code need none of this; tools and language bindings do.
 *
 * A type never changes, so any thread may use it. Each call that yields one gives the caller a
 * reference, to be dropped with ncs_type_release. */
#ifndef NCS_TYPE_H
#define NCS_TYPE_H

#include <ncs/status.h>
#include <protobuf-c/protobuf-c.h>

typedef struct ncs_type ncs_type;

/* From generated C code. NCS_INVALID if that was generated with optimize_for = CODE_SIZE. */
NCS_API ncs_status ncs_type_from_descriptor(const ProtobufCMessageDescriptor *descriptor,
                                            ncs_type **type);

/* From a serialized google.protobuf.FileDescriptorSet that includes its imports. `name` is the
 * message's full name, or its short name if only one message has it. NCS_NOT_FOUND lists the
 * messages there are. */
NCS_API ncs_status ncs_type_from_descriptor_set(const void *set, size_t size, const char *name,
                                                ncs_type **type);

/* A type with no schema, whose bodies are any bytes. `name` is up to 255 of A-Z a-z 0-9 _ . - */
NCS_API ncs_status ncs_type_opaque(const char *name, ncs_type **type);

/* Takes another reference, and returns it. */
NCS_API ncs_type *ncs_type_retain(const ncs_type *type);

/* Drops a reference and sets *type to NULL, which it may already be. */
NCS_API void ncs_type_release(ncs_type **type);

/* The full name, valid as long as the type. */
NCS_API const char *ncs_type_name(const ncs_type *type);

NCS_API bool ncs_type_has_schema(const ncs_type *type);

/* The calls below hand over memory that the caller frees with ncs_free. */

/* A body in protobuf's JSON mapping, on one line, with .proto field names and default values. An
 * opaque body is a base64 string, or {} when it is empty. NCS_INVALID if the bytes are malformed,
 * and NCS_TOO_LARGE if they nest past 64 levels. An Any has the "@type" form if its payload is
 * of a well-known type or of one in this schema. */
NCS_API ncs_status ncs_body_to_json(const ncs_type *type, const void *body, size_t size,
                                    char **json);

/* The reverse. NCS_INVALID names the column of malformed JSON or the path of a wrong field. */
NCS_API ncs_status ncs_body_from_json(const ncs_type *type, const char *json, size_t length,
                                      void **body, size_t *size);

/* The schema written as .proto text, for people. */
NCS_API ncs_status ncs_type_to_proto(const ncs_type *type, char **text);

/* The schema as a serialized google.protobuf.FileDescriptorSet, as other protobuf tools read it.
 * It has a file for each package, each after its imports. NCS_INVALID for an opaque type. */
NCS_API ncs_status ncs_type_to_descriptor_set(const ncs_type *type, void **set, size_t *size);

/* The schema as one JSON object: {"type", "messages": [...], "enums": [...]}. */
NCS_API ncs_status ncs_type_to_json(const ncs_type *type, char **json);

#endif
