/* Where the topics of a recording are played, and as which types. */
#include "clients/cli/play/routes.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "clients/cli/mcap/format.h"
#include "clients/cli/support/command.h"

enum { LISTED_TOPICS = 20 };

typedef struct name_text {
    char text[2 * NAME_MAX_WORD + 2];
} name_text;

static name_text part_of(const char *text, size_t length) {
    name_text part;
    snprintf(part.text, sizeof part.text, "%.*s", (int)MIN(length, sizeof part.text - 1), text);
    return part;
}

/* Makes "imu.data" of "/imu/data", and "sensor_msgs.msg.Imu" of "sensor_msgs/msg/Imu". */
static name_text word_from(const char *text, size_t limit, const char *fallback) {
    text += strspn(text, "/.");
    name_text word = part_of(*text ? text : fallback, limit);
    for (char *at = word.text; *at; at++) {
        bool is_allowed = (isascii(*at) && isalnum((unsigned char)*at)) || strchr("_.-", *at);
        if (!is_allowed) *at = *at == '/' ? '.' : '_';
    }
    return word;
}

static name_text channel_of(const char *topic) {
    return name_check_channel(topic) ? word_from(topic, NAME_MAX_CHANNEL, "unnamed")
                                     : part_of(topic, NAME_MAX_CHANNEL);
}

/* Users may write a topic as the file has it, or as the channel that it becomes. */
static bool covers(const char *pattern, const char *topic) {
    return name_matches(pattern, topic) || name_matches(pattern, channel_of(topic).text);
}

/* Takes the next name of a list. False after the last. */
static bool next_name(const char **rest, name_text *name) {
    *rest += strspn(*rest, ", ");
    size_t length = strcspn(*rest, ",");
    *name = part_of(*rest, length);
    *rest += length;
    while (length && length < sizeof name->text && name->text[length - 1] == ' ')
        name->text[--length] = '\0';
    return length > 0;
}

static bool any_covers(const flag_list *lists, const char *topic) {
    name_text name;
    for (size_t i = 0; i < lists->count; i++) {
        for (const char *rest = lists->items[i]; next_name(&rest, &name);)
            if (covers(name.text, topic)) return true;
    }
    return false;
}

bool routes_take_topic(const routes *self, const char *topic) {
    return (!self->chosen.count || any_covers(&self->chosen, topic)) &&
           !any_covers(&self->excluded, topic);
}

/* Renaming */

static name_text old_name(const char *rule) {
    return part_of(rule, (size_t)(strrchr(rule, '=') - rule));
}

/* A star in NEW stands for what the star in OLD matched. */
static name_text apply_rename(const char *rule, const char *topic) {
    const char *new_name = strrchr(rule, '=') + 1, *star = strchr(new_name, '*');
    if (!star) return part_of(new_name, SIZE_MAX);
    name_text old = old_name(rule), name = channel_of(topic), result;
    const char *matched = name_matches(old.text, name.text) ? name.text : topic;
    name_text middle =
        part_of(matched + strcspn(old.text, "*"), strlen(matched) + 1 - strlen(old.text));
    if (matched == topic) middle = word_from(middle.text, NAME_MAX_CHANNEL, "");
    snprintf(result.text, sizeof result.text, "%.*s%.255s%s", (int)(star - new_name), new_name,
             middle.text, star + 1);
    return result;
}

static ncs_status choose_channel(const routes *self, const char *topic, route *made) {
    const char *rule = NULL;
    for (size_t i = 0; i < self->renames.count && !rule; i++)
        if (covers(old_name(self->renames.items[i]).text, topic)) rule = self->renames.items[i];
    name_text name = rule ? apply_rename(rule, topic) : channel_of(topic);
    if (name_check_channel(name.text))
        return fail(NCS_INVALID, "--rename of \"%.200s\": %s", topic, ncs_last_error());
    memcpy(made->channel, name.text, strlen(name.text) + 1);
    if (!rule && strcmp(topic, name.text) != 0)
        command_say("topic \"%.200s\" is played on channel \"%s\"", topic, name.text);
    return NCS_OK;
}

/* Checking the flags */

static ncs_status check_pattern(const char *flag_name, const char *pattern, mcap_reader *reader) {
    spelling search = {.word = pattern};
    const char *listed[LISTED_TOPICS], *topic = NULL;
    size_t count = 0;
    bool has_more = false;
    for (size_t i = 0; (topic = mcap_reader_topic(reader, i)); i++) {
        if (covers(pattern, topic)) return NCS_OK;
        spelling_offer(&search, topic);
        size_t at = 0;
        while (at < count && strcmp(listed[at], topic) != 0) at++;
        has_more |= at == LISTED_TOPICS;
        if (at == count && !has_more) listed[count++] = topic;
    }
    error_set("--%s \"%s\" matches no channel of the recording", flag_name, pattern);
    if (search.best)
        return fail(NCS_INVALID, "%s; did you mean \"%s\"?", ncs_last_error(), search.best);
    for (size_t i = 0; i < count; i++)
        error_set("%s%s%s", ncs_last_error(), i ? ", " : ", which has ", listed[i]);
    return fail(NCS_INVALID, "%s%s", ncs_last_error(), has_more ? " and more" : "");
}

static ncs_status check_lists(const char *flag_name, const flag_list *lists, mcap_reader *reader) {
    name_text name;
    for (size_t i = 0; i < lists->count; i++) {
        const char *rest = lists->items[i];
        if (!rest[strspn(rest, ", ")]) return fail(NCS_INVALID, "--%s names no channel", flag_name);
        while (next_name(&rest, &name))
            if (check_pattern(flag_name, name.text, reader)) return NCS_INVALID;
    }
    return NCS_OK;
}

static bool has_one_star(const char *text) {
    return strchr(text, '*') && strchr(text, '*') == strrchr(text, '*');
}

static ncs_status check_rename(const char *rule, mcap_reader *reader) {
    const char *sign = strrchr(rule, '=');
    if (!sign)
        return fail(NCS_INVALID, "--rename \"%s\" must be OLD=NEW, as in mount=test_mount", rule);
    name_text old = old_name(rule), sample = part_of(sign + 1, SIZE_MAX);
    char *star = strchr(sample.text, '*');
    if (star && !(has_one_star(sample.text) && has_one_star(old.text)))
        return fail(NCS_INVALID, "--rename \"%s\" needs one * on each side, as in '*=test_*'",
                    rule);
    if (star) *star = 'x';
    if (name_check_channel(sample.text))
        return fail(NCS_INVALID, "--rename \"%s\": %s", rule, ncs_last_error());
    return check_pattern("rename", old.text, reader);
}

ncs_status routes_check(const routes *self, mcap_reader *reader) {
    ncs_status status = check_lists("channel", &self->chosen, reader);
    if (!status) status = check_lists("exclude", &self->excluded, reader);
    for (size_t i = 0; i < self->renames.count && !status; i++)
        status = check_rename(self->renames.items[i], reader);
    return status;
}

/* Routes */

static ncs_status choose_type(const mcap_channel *channel, ncs_type **type) {
    const char *name = channel->schema_name;
    if (!strcmp(channel->encoding, MCAP_PROTOBUF)) {
        ncs_status status =
            strcmp(channel->schema_encoding, MCAP_PROTOBUF) != 0
                ? fail(NCS_INVALID, "it has no FileDescriptorSet")
                : ncs_type_from_descriptor_set(channel->schema, channel->schema_size,
                                               name + (*name == '.'), type);
        if (!status || status == NCS_NO_MEMORY) return status;
        command_say("warning: topic \"%.200s\" is played with opaque bodies, as its schema "
                    "\"%.200s\" cannot be used: %s",
                    channel->topic, name, ncs_last_error());
    }
    if (!name_check_word("type", name)) return ncs_type_opaque(name, type);
    return ncs_type_opaque(word_from(*name ? name : channel->encoding, NAME_MAX_WORD, "bytes").text,
                           type);
}

ncs_status routes_find(routes *self, mcap_channel *channel, route **found) {
    *found = channel->user;
    if (*found) return NCS_OK;
    route *made = calloc(1, sizeof *made);
    if (!made) return fail_memory();
    made->next = self->first;
    channel->user = *found = self->first = made;
    if (!routes_take_topic(self, channel->topic)) return NCS_OK;
    ncs_status status = choose_channel(self, channel->topic, made);
    return status ? status : choose_type(channel, &made->type);
}

void routes_free(routes *self) {
    for (route *each; (each = self->first);) {
        self->first = each->next;
        ncs_type_release(&each->type);
        free(each);
    }
}
