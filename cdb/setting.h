/* Describes one key of a settings file, and parses and reads its value. The tables of keys are in
 * settings.c. */
#ifndef CDB_SETTING_H
#define CDB_SETTING_H

#include <ncs/status.h>

typedef enum setting_kind {
    SETTING_INTEGER,  /* int64_t */
    SETTING_DURATION, /* int64_t */
    SETTING_SIZE,     /* int64_t, in bytes */
    SETTING_BOOLEAN,  /* bool */
    SETTING_CHOICE,   /* an enum */
    SETTING_EVENTS,   /* named entries, each with the keys of event_keys */
    SETTING_GROUPS,   /* named entries, each with the keys of group_keys */
} setting_kind;

typedef struct setting_choice {
    const char *name;
    int value;
} setting_choice;

typedef struct setting {
    const char *name;
    setting_kind kind;
    size_t offset;                 /* of the value, in the struct that its table describes */
    int64_t least, most;           /* of an integer; a size is 0, or `least` or more */
    int64_t bare_unit;             /* of a duration with no unit; 0 refuses those */
    const setting_choice *choices; /* ended by a NULL name */
} setting;

/* Whether the key holds named entries rather than one value. The calls below are for the others,
 * and `values` is the struct that the key's table describes. */
bool setting_is_section(const setting *key);

/* NCS_INVALID quotes the text and says what would do. */
ncs_status setting_parse(const setting *key, const char *text, void *values);
ncs_status setting_parse_value(const setting *key, const char *text, int64_t *value);

void setting_put(const setting *key, int64_t value, void *values);
int64_t setting_get(const setting *key, const void *values);

#endif
