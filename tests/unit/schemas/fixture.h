/* Types and bodies for the tests of schemas. Each helper asserts that it worked. Descriptor sets
 * are made by protoc, so the tests must run from the root of the source tree. */
#ifndef TESTS_SCHEMAS_FIXTURE_H
#define TESTS_SCHEMAS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "base/macros.h"
#include "schemas/model.h"
#include "schemas/type.h"
#include "tests/unit/schemas/legacy.pb-c.h"
#include "tests/unit/schemas/sample.pb-c.h"

#define PROTO2 "syntax = 'proto2'; package t; "
#define PROTO3 "syntax = 'proto3'; package t; "

/* A string literal as the two arguments for bytes. */
#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

/* The descriptor set of .proto source, which may import the files beside this one. */
buffer compile_proto(const char *source, bool include_imports);

ncs_type *type_of_source(const char *source, const char *name);
ncs_type *type_of_descriptor(const ProtobufCMessageDescriptor *descriptor);

/* A type with one field of each well-known type that has a JSON form. */
ncs_type *type_with_known_fields(void);

buffer body_of_json(const ncs_type *type, const char *json);

/* A sample.Tree that is this many levels deep, itself included. */
buffer nested_tree(unsigned levels);

void assert_prints(const ncs_type *type, const uint8_t *body, size_t size, const char *expected);
void assert_contains(const char *text, const char *part);
void assert_fails(ncs_status status, ncs_status expected, const char *part_of_error);

#endif
