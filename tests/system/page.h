/* One headless web browser for a whole test program, driven through WebDriver. Elements are named
 * by CSS selectors, and the texts returned belong to the site.
 *
 * It is Chromium, or with NCS_TEST_BROWSER=firefox, Firefox. With NCS_TEST_PROXY=nginx, each page
 * is opened through nginx, as the manual sets that up. */
#ifndef TESTS_SYSTEM_PAGE_H
#define TESTS_SYSTEM_PAGE_H

#include "tests/system/harness.h"

/* WebDriver's codes for keys that are not characters. */
#define KEY_ENTER "\uE007"
#define KEY_END "\uE010"
#define KEY_UP "\uE013"

/* The setup and teardown of the group of tests. */
int page_start(void **state);
int page_stop(void **state);

/* Loads the page afresh. If the test fails, the page's text is shown. */
void page_open(site *s, const char *url);
void page_reload(site *s);
void page_back(site *s);
const char *page_url(site *s);

/* Opens one more tab, to which the other calls then apply. The tab of page_open has the index 0. */
void page_open_tab(site *s, const char *url);
void page_switch_tab(site *s, size_t index);

/* Sets the page's size in CSS pixels, until the test ends. */
void page_resize(site *s, int width, int height);

/* Runs the body of a function, with `argument` as arguments[0], and gives what it returns. */
json_t *page_run(site *s, const char *script, const char *argument);

/* The text of the first such element that is displayed, or "". */
const char *page_text(site *s, const char *selector);
size_t page_count(site *s, const char *selector);

/* As a user would, once the element is there. page_type replaces what a field holds. */
void page_click(site *s, const char *selector);
void page_press(site *s, const char *selector, const char *keys);
void page_type(site *s, const char *selector, const char *keys);

/* Waits for a download of that name, and gives its content. */
const char *page_download(site *s, const char *name);

/* Fails if the console has had an error, other than a failed request, since the page was opened. */
void assert_quiet_console(site *s);

#define AWAIT_TEXT(s, selector, text) WAIT_UNTIL(strstr(page_text((s), (selector)), (text)))

#endif
