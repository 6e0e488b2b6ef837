/* Assertions that explain themselves, and waiting for a condition. */
#ifndef TESTS_SYSTEM_CHECK_H
#define TESTS_SYSTEM_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ncs.h>

/* How long a test waits for what must happen. It is spent only when the test fails. */
enum { PATIENCE_MS = 20000 };

/* What a service takes with its default --memory. */
#define LARGEST_EVENT ((size_t)64 * 1024 * 1024)

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

/* Unlike cmocka's assertions, this one tells the analyzer that it does not return on failure. */
#define require(condition) ((condition) ? (void)0 : FAIL("%s does not hold", #condition))

#define assert_ok(call) check_status((call), NCS_OK, "", #call, __FILE__, __LINE__)

/* The call gives `status`, and ncs_last_error() then contains `text`. */
#define assert_fails(call, status, text)                                                           \
    check_status((call), (status), (text), #call, __FILE__, __LINE__)

#define assert_contains(text, part) check_contains((text), (part), __FILE__, __LINE__)

#define WAIT_UNTIL(condition) WAIT_WITHIN(PATIENCE_MS, condition)

#define WAIT_WITHIN(limit_ms, condition)                                                           \
    for (int64_t wait_deadline = now_ms() + (limit_ms); !(condition);)                             \
    wait_step(wait_deadline, #condition, __FILE__, __LINE__)

/* The steady clock, and a pause. Any thread may use them. */
int64_t now_ms(void);
void pause_ms(int milliseconds);

/* How often `part` stands in `text`. */
size_t count_text(const char *text, const char *part);

/* The workings of the macros above. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_status(ncs_status got, ncs_status wanted, const char *text, const char *call,
                  const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);
void wait_step(int64_t deadline, const char *condition, const char *file, int line);

#endif
