/* Looks up the keys and enumerated values of settings, ignoring letter case, _ and -. */
#include "cdb/word.h"

#include <stdio.h>
#include <string.h>

#include "base/name.h"
#include "base/text.h"

static name_key squeeze(const char *word) {
    name_key key = name_fold(word);
    char *out = key.text;
    for (const char *in = key.text; *in; in++) {
        if (*in != '_' && *in != '-') *out++ = *in;
    }
    *out = '\0';
    return key;
}

bool word_equals(const char *one, const char *other) {
    return strlen(one) <= NAME_MAX_CHANNEL && strlen(other) <= NAME_MAX_CHANNEL &&
           !strcmp(squeeze(one).text, squeeze(other).text);
}

static const char *row_name(const void *rows, size_t stride, size_t index) {
    return *(const char *const *)(const void *)((const char *)rows + index * stride);
}

ncs_status word_find(const char *what, const char *word, const void *rows, size_t stride,
                     size_t *index) {
    for (size_t i = 0; row_name(rows, stride, i); i++) {
        if (!word_equals(word, row_name(rows, stride, i))) continue;
        *index = i;
        return NCS_OK;
    }

    name_key squeezed = squeeze(word);
    spelling nearest = {.word = squeezed.text};
    char all[ERROR_SIZE / 2] = "";
    for (size_t i = 0; row_name(rows, stride, i); i++) {
        spelling_offer(&nearest, row_name(rows, stride, i));
        size_t used = strlen(all);
        snprintf(all + used, sizeof all - used, "%s%s", i ? ", " : "", row_name(rows, stride, i));
    }
    if (nearest.best)
        return fail(NCS_INVALID, "unknown %s \"%.80s\"; did you mean \"%s\"?", what, word,
                    nearest.best);
    return fail(NCS_INVALID, "unknown %s \"%.80s\"; use one of %s", what, word, all);
}
