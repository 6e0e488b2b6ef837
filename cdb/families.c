/* The settings files that cover channels by pattern.
 *
 * The ways in which many patterns can overlap are too many to work out at loading. So the settings
 * for each set of patterns are merged when a name first matches that set, and then kept. */
#include "cdb/families.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/table.h"
#include "cdb/address.h"

typedef struct pattern {
    name_key folded;
    const char *text; /* borrowed from the file */
    size_t line, literals, stars;
    json_t *file;
} pattern;

/* A bit for each pattern, by its index. */
typedef struct pattern_set {
    uint8_t bits[MAX_PATTERNS / 8];
} pattern_set;

typedef struct merged {
    table_node in_table;
    pattern_set matched;
    settings values;
} merged;

struct families {
    pattern *patterns; /* each wins over those after it */
    size_t count;
    table merged; /* by the set that was matched */
};

families *families_new(void) {
    return calloc(1, sizeof(families));
}

static void free_merged(merged *one) {
    merge_clear(&one->values);
    free(one);
}

void families_free(families *self) {
    if (!self) return;
    TABLE_EACH (each, &self->merged, merged, in_table) {
        table_remove(&self->merged, &each->in_table);
        free_merged(each);
    }
    for (size_t i = 0; i < self->count; i++) json_decref(self->patterns[i].file);
    free(self->patterns);
    free(self);
}

static bool wins_over(const pattern *one, const pattern *other) {
    return one->literals != other->literals ? one->literals > other->literals
                                            : one->stars < other->stars;
}

static ncs_status check_new(const families *self, const pattern *next) {
    for (const pattern *each = self->patterns; each && each < self->patterns + self->count; each++)
        if (!strcmp(each->folded.text, next->folded.text))
            return fail(NCS_INVALID, "the pattern \"%s\" is also at %s:%zu; keep one of them",
                        next->text, channel_file_path(each->file), each->line);
    if (self->count < MAX_PATTERNS) return NCS_OK;
    return fail(NCS_LIMIT, "more than the limit of %d patterns; let a * stand for several names",
                MAX_PATTERNS);
}

/* Files come in the order of their names, which thus decides between equal patterns. */
static bool insert(families *self, const pattern *next) {
    pattern *all = reallocarray(self->patterns, self->count + 1, sizeof *all);
    if (!all) return false;
    self->patterns = all;
    size_t at = self->count++;
    for (; at > 0 && wins_over(next, &all[at - 1]); at--) all[at] = all[at - 1];
    all[at] = *next;
    json_incref(next->file);
    return true;
}

void families_add(families *self, json_t *file, problem_list *problems) {
    size_t index = 0;
    const json_t *pair = NULL;
    json_array_foreach (json_object_get(file, FAMILY_KEY), index, pair) {
        const char *text = json_string_value(json_array_get(pair, 0));
        pattern next = {name_fold(text), text, channel_file_line(pair), .file = file};
        for (const char *at = text; *at; at++) ++*(*at == '*' ? &next.stars : &next.literals);
        ncs_status status = check_new(self, &next);
        if (status)
            problems_add(problems, channel_file_path(file), next.line, "%s", ncs_last_error());
        else if (!insert(self, &next))
            problems->out_of_memory = true;
        if (status == NCS_LIMIT) return;
    }
}

const char *families_pattern(const families *self, size_t index) {
    return index < self->count ? self->patterns[index].text : NULL;
}

static pattern_set match(const families *self, const char *name, file_stack *stack) {
    pattern_set matched = {{0}};
    address target = address_of(name);
    for (size_t i = 0; i < self->count; i++) {
        if (!name_matches(self->patterns[i].folded.text, target.name.text)) continue;
        matched.bits[i / 8] |= (uint8_t)(1 << i % 8);
        stack->files[stack->count++] = self->patterns[i].file;
    }
    return matched;
}

void families_stack(const families *self, const char *name, file_stack *stack) {
    match(self, name, stack);
}

ncs_status families_settings(families *self, const char *name, const settings **values) {
    *values = &settings_default;
    file_stack stack = {0};
    pattern_set matched = match(self, name, &stack);
    if (stack.count == 0) return NCS_OK;
    merged *found = table_find(&self->merged, &matched, sizeof matched);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found) return fail_memory();
        found->matched = matched;
        problem_list problems = {0};
        merge_settings(&stack, name, &problems, NULL, &found->values);
        ncs_status status = problems_status(&problems);
        if (!status &&
            !table_add(&self->merged, &found->in_table, found, &found->matched, sizeof matched))
            status = fail_memory();
        if (status) {
            free_merged(found);
            return status;
        }
    }
    *values = &found->values;
    return NCS_OK;
}

/* Writes a pattern for channels that both match, as ANT_*_LOG for ANT_* and *_LOG. False if there
 * are none, or if one of the two has no star and so is such a pattern itself. */
static bool overlap(const char *one, const char *other, name_key *both) {
    const char *first[] = {strchr(one, '*'), strchr(other, '*')};
    const char *last[] = {strrchr(one, '*'), strrchr(other, '*')};
    if (!first[0] || !first[1]) return false;
    size_t heads[] = {(size_t)(first[0] - one), (size_t)(first[1] - other)};
    size_t tails[] = {strlen(last[0] + 1), strlen(last[1] + 1)}, tail = MIN(tails[0], tails[1]);
    if (strncasecmp(one, other, MIN(heads[0], heads[1])) != 0 ||
        strcasecmp(last[0] + 1 + tails[0] - tail, last[1] + 1 + tails[1] - tail) != 0)
        return false;
    return snprintf(both->text, sizeof both->text, "%.*s%.*s%.*s%s", (int)MAX(heads[0], heads[1]),
                    heads[0] > heads[1] ? one : other, (int)(last[0] - first[0]), first[0],
                    (int)(last[1] - first[1]), first[1],
                    last[tails[1] > tails[0]]) < (int)sizeof both->text;
}

static void check_name(const families *self, const char *name, problem_list *problems,
                       json_t *told) {
    file_stack stack = {0};
    settings values;
    match(self, name, &stack);
    merge_settings(&stack, name, problems, told, &values);
    merge_clear(&values);
}

void families_check(const families *self, problem_list *problems, json_t *told) {
    const pattern *all = self->patterns;
    for (size_t i = 0; i < self->count; i++) check_name(self, all[i].text, problems, told);
    for (size_t i = 0; i < self->count; i++) {
        for (size_t j = i + 1; j < self->count; j++) {
            name_key both;
            if (all[i].file != all[j].file && overlap(all[i].text, all[j].text, &both))
                check_name(self, both.text, problems, told);
        }
    }
}
