/* Parses and formats the NAME=VALUE arguments that give an event's header and data. */
#include "clients/cli/events/property.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Decimal numbers only: strtod alone would take "nan" and "0x1f". One with a leading zero, such as
 * "007", is a label whose zeros matter. */
static ncs_kind infer_kind(const char *text) {
    if (!strcasecmp(text, "true") || !strcasecmp(text, "false")) return NCS_BOOLEAN;
    const char *digits = text + (*text == '-' || *text == '+');
    if (!*digits || (digits[0] == '0' && isdigit((unsigned char)digits[1]))) return NCS_STRING;
    if (!digits[strspn(digits, "0123456789")]) return NCS_INTEGER;
    if (digits[strspn(digits, "0123456789.eE+-")]) return NCS_STRING;
    char *end = NULL;
    (void)strtod(text, &end);
    return *end ? NCS_STRING : NCS_REAL;
}

static ncs_status parse_value(char *text, ncs_property *property) {
    bool overflow = false;
    size_t length = strlen(text);
    property->kind = infer_kind(text);
    switch (property->kind) {
    case NCS_BOOLEAN:
        property->value.boolean = !strcasecmp(text, "true");
        break;
    case NCS_INTEGER:
        errno = 0;
        property->value.integer = strtoll(text, NULL, 10);
        overflow = errno == ERANGE;
        break;
    case NCS_REAL:
        property->value.real = strtod(text, NULL);
        overflow = isinf(property->value.real);
        break;
    case NCS_STRING:
        if (length >= 2 && text[0] == '"' && text[length - 1] == '"') {
            text[length - 1] = '\0';
            text++;
        }
        property->value.string = text;
        break;
    }
    if (!overflow) return NCS_OK;
    return fail(NCS_INVALID, "the number is too large; for a string, write '%s=\"%s\"'",
                property->name, text);
}

static ncs_status add_property(properties *list, const char *argument) {
    size_t name_length = strcspn(argument, "=");
    if (name_length == 0 || !argument[name_length])
        return fail(NCS_INVALID, "write NAME=VALUE, as in antenna=DV01");
    char *text = strdup(argument);
    if (!text) return fail_memory();
    size_t index = list->count++;
    list->texts[index] = text;
    text[name_length] = '\0';
    list->items[index].name = text;
    for (size_t i = 0; i < index; i++) {
        if (!strcmp(list->items[i].name, text))
            return fail(NCS_INVALID, "\"%s\" is given twice", text);
    }
    return parse_value(text + name_length + 1, &list->items[index]);
}

ncs_status properties_parse(properties *list, const char *flag_name, const flag_list *arguments,
                            ncs_status (*normalize)(ncs_property *property)) {
    for (size_t i = 0; i < arguments->count; i++) {
        ncs_status status = add_property(list, arguments->items[i]);
        if (!status && normalize) status = normalize(&list->items[list->count - 1]);
        if (status)
            return fail(status, "--%s %.100s: %s", flag_name, arguments->items[i],
                        ncs_last_error());
    }
    return NCS_OK;
}

void properties_free(properties *list) {
    while (list->count > 0) free(list->texts[--list->count]);
}

static void format_real(buffer *out, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value) snprintf(text, sizeof text, "%.17g", value);
    buffer_printf(out, "%s%s", text, infer_kind(text) == NCS_INTEGER ? ".0" : "");
}

void property_format(buffer *out, const ncs_property *property) {
    buffer_printf(out, "%s=", property->name);
    switch (property->kind) {
    case NCS_BOOLEAN:
        buffer_printf(out, "%s", property->value.boolean ? "true" : "false");
        break;
    case NCS_INTEGER:
        buffer_printf(out, "%" PRId64, property->value.integer);
        break;
    case NCS_REAL:
        format_real(out, property->value.real);
        break;
    case NCS_STRING: {
        const char *text = property->value.string;
        bool plain = *text && !strpbrk(text, " \"") && infer_kind(text) == NCS_STRING;
        buffer_printf(out, plain ? "%s" : "\"%s\"", text);
        break;
    }
    }
}
