/* ncs cdb import: XML as people save it, XML that is wrong, and what has no counterpart here. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/text_file.h"

#define HEADING "# Imported from ACS by ncs cdb import.\n"
#define CHANNEL(attributes) "<EventChannel " attributes "/>"
#define EVENTS(entries) "<EventChannel><Events>" entries "</Events></EventChannel>"
#define ROUTE(name, service) "\n<_ Name='" name "' NotificationService='" service "'/>"

/* A channel's XML, the YAML that it gives or NULL if it is refused, and what is said of it. */
typedef struct example {
    const char *xml, *yaml, *said;
} example;

#define run_import(s, status)                                                                      \
    run_ncs(s, status, "cdb", "import", (s)->folder, (s)->cdb, "--overwrite")

static void assert_yaml(site *s, const char *name, const char *yaml) {
    assert_string_equal(text_file_read(s, site_format(s, "%s/%s", s->cdb, name), NULL),
                        site_format(s, HEADING "%s", yaml));
}

/* All go into one tree, as the channels c0, c1 and so on, and so must all pass or all be refused.
 */
static void check_examples(site *s, const example *examples) {
    for (int i = 0; examples[i].xml; i++)
        site_write(s, site_format(s, "Channels/c%d/c%d.xml", i, i), examples[i].xml);
    const char *said = run_import(s, examples->yaml ? 0 : 2).err;
    for (int i = 0; examples[i].xml; i++) {
        if (examples[i].yaml)
            assert_yaml(s, site_format(s, "channels/c%d.yaml", i), examples[i].yaml);
        if (examples[i].said)
            assert_contains(said, site_format(s, "/c%d.xml:%s", i, examples[i].said));
        else if (strstr(said, site_format(s, "/c%d.xml", i)))
            FAIL("example %d should pass in silence: %s", i, said);
    }
    if (!examples->yaml) assert_int_equal(rmdir(s->cdb), 0); /* so it is still empty */
}

static void xml_as_people_save_it_reads_like_clean_xml(site *s) {
    const char *yaml = "Priority: 5\n";
    const example examples[] = {
        {"\xef\xbb\xbf<?xml version='1.0'?>\r\n<EventChannel\r\n\tPriority = \"5\"\r\n/>\r\n\r\n",
         yaml, NULL},
        {"<?xml version='1.0' encoding='ISO-8859-1'?><!-- Jos\xe9 -->" CHANNEL("Priority='5'"),
         yaml, NULL},
        {"<?xml version='1.0' encoding='windows-1252'?><!-- \x93 -->" CHANNEL("Priority='5'"), yaml,
         NULL},
        {"<?xml version='1.1'?><?editor x?><EventChannel Priority='5'><!-- <Events/> "
         "--></EventChannel>",
         yaml, NULL},
        {"<e:EventChannel xmlns:e='urn:e' e:Priority='5'><e:Events/></e:EventChannel>", yaml, NULL},
        {"<!DOCTYPE EventChannel SYSTEM 'absent.dtd'>" CHANNEL("Priority='5'"), yaml, NULL},
        {"<eventchannel priority=' +05 '><![CDATA[ ]]></eventchannel>", yaml, NULL},
        {CHANNEL("Priority='&#53;'"), yaml, NULL},
        {0},
    };
    check_examples(s, examples);
}

static void utf_16_reads_in_both_byte_orders(site *s) {
    static const char text[] =
        "<?xml version='1.0' encoding='UTF-16'?>\r\n" CHANNEL("Priority='5'");
    for (size_t big = 0; big < 2; big++) {
        unsigned char wide[2 * sizeof text] = {big ? 0xfe : 0xff, big ? 0xff : 0xfe};
        for (size_t i = 0; text[i]; i++) wide[2 + 2 * i + big] = (unsigned char)text[i];
        site_write_bytes(s, big ? "Channels/big/big.xml" : "Channels/little/LITTLE.XML", wide,
                         sizeof wide);
    }
    assert_string_equal(run_import(s, 0).err, "");
    assert_yaml(s, "channels/big.yaml", "Priority: 5\n");
    assert_yaml(s, "channels/little.yaml", "Priority: 5\n");
}

static void values_are_converted_exactly(site *s) {
    static const example examples[] = {
        {CHANNEL("Timeout='1'"), "Timeout: 100ns\n", "1: Timeout is 100ns"},
        {CHANNEL("Timeout='0'"), "Timeout: 0\n", NULL},
        {CHANNEL("Timeout='36000000000'"), "Timeout: 1h\n", "1: Timeout is 1h"},
        {CHANNEL("Timeout='92233720368547758'"), "Timeout: 9223372036854775800ns\n",
         "1: Timeout is 9223372036854775800ns"},
        {CHANNEL("MaximumBatchSize='8' PacingInterval='2500000'"),
         "MaximumBatchSize: 8\nPacingInterval: 250ms\n", NULL},
        {CHANNEL("RejectNewEvents='0' IntegrationLogs='1'"),
         "RejectNewEvents: false\nIntegrationLogs: true\n", NULL},
        {CHANNEL("MaxProcessTime='1.5E-3'"), "MaxProcessTime: 1500us\n", NULL},
        {CHANNEL("MaxProcessTime='1e-12'"), "MaxProcessTime: 1ns\n", NULL},
        {CHANNEL("MaxProcessTime='INF'"), "MaxProcessTime: 0\n", NULL},
        {EVENTS("<_ Name='null' MaxProcessTime='.1'/>"),
         "Events:\n  \"null\":\n    MaxProcessTime: 100ms\n", NULL},
        {0},
    };
    check_examples(s, examples);
}

static void what_has_no_counterpart_is_told_and_the_rest_carried(site *s) {
    static const char one_type[] = "Events:\n  \"A\":\n    MaxProcessTime: 2s\n";
    static const example examples[] = {
        {CHANNEL("Priority='5'\n\nColour='red'\n"), "Priority: 5\n",
         "3: Colour=\"red\" has no counterpart"},
        {CHANNEL("MaxQueLength='5'"), "",
         "1: unknown attribute \"MaxQueLength\"; did you mean \"MaxQueueLength\"? [left out]"},
        {CHANNEL("Retention='5'"), "", "1: Retention=\"5\" has no counterpart"},
        {CHANNEL("MaximumBatchSize='8'"), "", "1: MaximumBatchSize needs a PacingInterval"},
        {CHANNEL("EventReliability='Persistent'\nConnectionReliability='BestEffort'"),
         "EventReliability: Persistent\n", "2: ConnectionReliability cannot be BestEffort"},
        {"<EventChannel>\n<x:include "
         "xmlns:x='http://www.w3.org/2001/XInclude'\nhref='more.xml'/></EventChannel>",
         "", "2: <include> is not expected"},
        {"<EventChannel>Priority='5'</EventChannel>", "", "1: the text \"Priority='5'\""},
        {EVENTS("<_ Name='A' Size='1'/>"), one_type, "1: Size=\"1\" has no counterpart in <_>"},
        {EVENTS("<_ Name='A'/>\n<_ Name='a' MaxProcessTime='9'/>"), one_type,
         "2: the type \"a\" already has its time from line 1"},
        {EVENTS("<_ Name='x\": 1&#10;KeepLast: &amp;&#x9b;'/><_ Name='A'/>"), one_type,
         "1: bad type name \"x\": 1\\nKeepLast: &\\u009b\""},
        {EVENTS("<_ Name='_SequenceOf_A'/>"),
         "Events:\n  \"_SequenceOf_A\":\n    MaxProcessTime: 2s\n",
         "1: \"_SequenceOf_A\" is an IDL sequence"},
        {0},
    };
    check_examples(s, examples);
}

static void every_fault_is_told_with_its_line_and_nothing_is_written(site *s) {
    static const example examples[] = {
        {CHANNEL("\nPriority='40000'\nTimeout='1'\n"), NULL,
         "2: Priority: \"40000\" is not a whole number"},
        {CHANNEL("\r\n\r\nTimeout='5s'"), NULL, "3: Timeout: \"5s\" is not a whole number"},
        {CHANNEL("xmlns='urn:e'\nColour=\"it's\n>\"\nTimeout='5\xc2\xa0'\n"), NULL, "4: Timeout: "},
        {CHANNEL("Timeout='-1'"), NULL, "1: Timeout: \"-1\""},
        {CHANNEL("Timeout='92233720368547759'"), NULL, "1: Timeout: "},
        {CHANNEL("OrderPolicy='LifoOrder'"), NULL, "1: OrderPolicy: unknown value"},
        {CHANNEL("RejectNewEvents=''"), NULL, "1: RejectNewEvents: \"\" is neither"},
        {CHANNEL("Priority='1' priority='2'"), NULL, "1: Priority is given twice"},
        {EVENTS("\n<_ Name='A' MaxProcessTime='1,5'/>"), NULL,
         "2: MaxProcessTime: \"1,5\" is not a number"},
        {EVENTS("<_ Name='A' MaxProcessTime='NaN'/>"), NULL, "1: MaxProcessTime: \"NaN\""},
        {EVENTS("<_ Name='A' MaxProcessTime='-2'/>"), NULL, "1: MaxProcessTime: \"-2\""},
        {EVENTS("\n<_\nMaxProcessTime='1'/>"), NULL, "2: <_> needs a value for Name"},
        {"\n<Component/>", NULL, "2: the top element is <Component>"},
        {"<EventChannel>\n<Events>\n</EventChannel>", NULL, "3: bad XML: "},
        {"", NULL, "1: bad XML: Document is empty"},
        {"<EventChannel/>\n<EventChannel/>", NULL, "2: bad XML: "},
        {"\n<!-- Jos\xe9 --><EventChannel/>", NULL, "2: bad XML: Input is not proper UTF-8"},
        {"<!DOCTYPE a [\n<!ENTITY p '5'>]>" CHANNEL("Priority='&p;'"), NULL,
         "2: XML entities are not read"},
        {"<!DOCTYPE a [<!ENTITY e SYSTEM 'more.xml'>]>" EVENTS("&e;"), NULL,
         "1: XML entities are not read"},
        {"<!DOCTYPE a SYSTEM 'absent.dtd'>" CHANNEL("Priority='1&p;'"), NULL,
         "1: bad XML: Entity 'p' not defined"},
        {0},
    };
    site_write(s, "Channels/good/good.xml", CHANNEL(""));
    check_examples(s, examples);
}

static void files_past_a_limit_are_refused(site *s) {
    const char *nested = "";
    for (int depth = 2; depth <= 16; depth++) nested = site_format(s, "<a>%s</a>", nested);
    site_write(s, "Channels/deep/deep.xml",
               site_format(s, "<EventChannel>%s</EventChannel>", nested));
    site_write(s, "Channels/big/big.xml", site_format(s, "%-*s", 1024 * 1024, CHANNEL("")));
    run_import(s, 0);

    site_write(s, "Channels/deep/deep.xml",
               site_format(s, "<EventChannel><a>%s</a></EventChannel>", nested));
    site_write(s, "Channels/big/big.xml", site_format(s, "%-*s", 1024 * 1024 + 1, CHANNEL("")));
    assert_int_equal(mkfifo(site_format(s, "%s/Channels/Channels.xml", s->folder), 0600), 0);
    const char *said = run_import(s, 2).err;
    assert_contains(said, "deep.xml:1: nested deeper than the limit of 16 levels");
    assert_contains(said, "big.xml: cannot read the file: it is larger than the limit of 1 MiB");
    assert_contains(said, "Channels.xml: cannot read the file: it is not a regular file");
}

static void routes_that_our_mapping_cannot_hold_are_told(site *s) {
    /* clang-format off */
    site_write(s, "Channels/Channels.xml",
               "<Channels><NotificationServiceMapping DefaultNotificationService='null'><Channels_>"
               ROUTE("A*", "One")
               ROUTE("AB", "Two")
               ROUTE("a*", "Two")
               ROUTE("B[12]", "Two")
               ROUTE("C", "Two: Three")
               ROUTE("*", "NotifyEventChannelFactory")
               "</Channels_><Domains>"
               ROUTE("A", "One")
               "</Domains></NotificationServiceMapping></Channels>");
    /* clang-format on */
    outcome result = run_import(s, 0);
    assert_yaml(s, "services.yaml",
                "Channels:\n  \"A*\": \"One\"\n  \"*\": \"default\"\n"
                "Domains:\n  \"A\": \"One\"\nDefault: \"null\"\n");
    assert_contains(result.err, ":3: \"AB\" would never apply, as line 2 matches first");
    assert_contains(result.err, ":4: \"a*\" would never apply");
    assert_contains(result.err, ":5: the channel pattern \"B[12]\" has a wildcard other than *");
    assert_contains(result.err, ":6: bad service name");
    assert_contains(result.out, "left out 4 items");
    assert_contains(result.out, "NAME: One default null\n");
}

static void files_that_give_no_channel_are_told(site *s) {
    static const char *const files[][2] = {
        {"README_EVENTS/README_EVENTS.xml", NULL},
        {"README_EVENTS/README_EVENTS.xml~", NULL},
        {".svn/entries.xml", NULL},
        {"CVS/Entries", NULL},
        {"Twin/Twin.xml", NULL},
        {"twin/twin.xml", "\"twin\" differs only in letter case from the channel \"Twin\""},
        {"flat.xml", "flat.xml: ACS reads a channel from NAME/NAME.xml"},
        {"copy/Twin.xml", "Twin.xml: ACS reads only copy.xml"},
        {"outer/inner/inner.xml", "inner: a channel's name cannot hold a slash"},
        {"a@B/a@B.xml", "a@B.xml: settings go by the part"},
        {"\x1b[2J\xff/\x1b[2J\xff.xml", "bad channel name \"\\x1b[2J\\xff\""},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        site_write(s, site_format(s, "Channels/%s", files[i][0]), CHANNEL(""));
    outcome result = run_ncs(s, 0, "cdb", "import", s->folder, s->cdb, "--json");
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (files[i][1]) assert_contains(result.err, files[i][1]);
    }
    assert_null(strpbrk(result.err, "\x1b\xff"));
    const json_t *report = json_array_get(json_lines(s, result.out), 0);
    assert_json(s, json_object_get(report, "channels"), "[\"README_EVENTS\", \"Twin\"]");
    assert_int_equal(json_array_size(json_object_get(report, "omitted")), 6);
}

static void a_setting_that_discards_events_gets_a_note(site *s) {
    const example examples[] = {
        {CHANNEL("\nTimeout='5000000'"), "Timeout: 500ms\n",
         "2: Timeout is 500ms, so an event that a consumer has not begun to handle by then will be "
         "discarded [note]"},
        {CHANNEL("MaxEventsPerConsumer='7'"), "MaxEventsPerConsumer: 7\n",
         "1: MaxEventsPerConsumer is 7, so events will be discarded"},
        {CHANNEL("MaxQueueLength='9' RejectNewEvents='false'"),
         "MaxQueueLength: 9\nRejectNewEvents: false\n",
         "1: RejectNewEvents is false and MaxQueueLength is 9, so events will be discarded"},
        {CHANNEL("StopTimeSupported='true'"), "StopTimeSupported: true\n",
         "1: StopTimeSupported is true, so"},
        {CHANNEL("MaxQueueLength='9'"), "MaxQueueLength: 9\n", NULL},
        {CHANNEL("RejectNewEvents='false'"), "RejectNewEvents: false\n", NULL},
        {CHANNEL("MaxEventsPerConsumer='0' Timeout='0'"), "MaxEventsPerConsumer: 0\nTimeout: 0\n",
         NULL},
        {0},
    };
    check_examples(s, examples);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(xml_as_people_save_it_reads_like_clean_xml),
        SITE_TEST(utf_16_reads_in_both_byte_orders),
        SITE_TEST(values_are_converted_exactly),
        SITE_TEST(what_has_no_counterpart_is_told_and_the_rest_carried),
        SITE_TEST(every_fault_is_told_with_its_line_and_nothing_is_written),
        SITE_TEST(files_past_a_limit_are_refused),
        SITE_TEST(routes_that_our_mapping_cannot_hold_are_told),
        SITE_TEST(files_that_give_no_channel_are_told),
        SITE_TEST(a_setting_that_discards_events_gets_a_note),
    };
    return RUN_TESTS(tests);
}
