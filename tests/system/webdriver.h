/* What the calls of page.h need from each web browser. */
#ifndef TESTS_SYSTEM_WEBDRIVER_H
#define TESTS_SYSTEM_WEBDRIVER_H

#include "tests/system/harness.h"

typedef struct webdriver {
    /* `home` owns the web browser's processes, and its folder gets the downloads. */
    void (*start)(site *home);
    bool (*stop)(site *home);

    /* Sends the command that has this path below a WebDriver session, and takes over `parameters`.
     * Gives its value, or NULL and the reason. A teardown may call it. */
    json_t *(*send)(site *s, const char *path, json_t *parameters, const char **error);

    /* Sets the size of the page itself, which may be less than any window allows. */
    void (*resize)(site *s, int width, int height);

    /* Empties the console, and gives its first complaint other than a failed request, or NULL. */
    const char *(*take_complaint)(site *s);
} webdriver;

extern const webdriver chromium_driver, firefox_driver;

/* The running web browser's `send`, which fails the test on an error. */
json_t *webdriver_command(site *s, const char *path, json_t *parameters);

#endif
