/* JSON values read as protobuf's numbers, booleans, enums and map keys. Each call fails with
 * NCS_INVALID and names `path`. The bits are those that go on the wire. */
#ifndef SCHEMAS_JSON_JSON_SCALAR_H
#define SCHEMAS_JSON_JSON_SCALAR_H

#include <jansson.h>

#include "schemas/field_path.h"
#include "schemas/model.h"

/* For a field that holds no bytes. */
ncs_status scalar_from_json(const model_field *field, const json_t *value, const field_path *path,
                            uint64_t *bits);

/* For an integer or enum field, and a bare integer that was too long for jansson. */
ncs_status scalar_from_digits(const model_field *field, const char *digits, const field_path *path,
                              uint64_t *bits);

/* For the key of a map, other than a string. */
ncs_status scalar_from_key(const model_field *field, const char *key, const field_path *path,
                           uint64_t *bits);

/* What to do about a number that jansson refused in `text`, starting with "; ". Otherwise "". */
const char *json_syntax_remedy(const json_error_t *error, const char *text, size_t length);

/* Sets the error "field a.b: expected <wanted>, not <value>". */
void scalar_explain(const field_path *path, const char *wanted, const json_t *value);
#define fail_value(path, wanted, value) (scalar_explain(path, wanted, value), NCS_INVALID)

#endif
