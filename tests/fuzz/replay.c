/* Runs a fuzz target on its committed corpus, in any build: replay_NAME [FILE...]. Given files,
 * such as a finding, it runs those instead. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "schemas/base64.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

/* Takes over the bytes. */
static void run(buffer input) {
    assert_false(input.failed);
    uint8_t *exact = copy_exactly(input.data, input.size);
    LLVMFuzzerTestOneInput(exact ? exact : (const uint8_t *)"", input.size);
    free(exact);
    buffer_free(&input);
}

static void the_corpus_breaks_no_invariant(void **state) {
    (void)state;
    char path[256], *text = NULL;
    snprintf(path, sizeof path, "tests/fuzz/corpus/%s.base64",
             program_invocation_short_name + strlen("replay_"));
    buffer corpus = read_whole_file(path);
    assert_int_equal(buffer_finish(&corpus, &text, NULL), NCS_OK);
    size_t count = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        printf("%s:%zu\n", path, ++count);
        fflush(stdout);
        buffer input = {0};
        assert_true(base64_parse(&input, line, strlen(line)));
        run(input);
    }
    assert_true(count > 0);
    free(text);
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) run(read_whole_file(arguments[i]));
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_corpus_breaks_no_invariant)};
    return count > 1 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
