/* Prints the results as a table. */
#include "bench/results/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "bench/harness/peer.h"

void table_print_machine(const machine *host) {
    printf("%s, %d cores, %s\n\n", host->processor, host->cores, host->system);
    fflush(stdout);
}

static void print_spread(const char *title, const series *entry, spread values, double scale) {
    int decimals = values.median / scale < 10 ? 2 : values.median / scale < 100;
    printf("  %-26s %-16s %9.*f %9.*f %9.*f", title, entry->peer->name, decimals,
           values.median / scale, decimals, values.least / scale, decimals, values.most / scale);
}

static void print_note(const series *entry, const scenario *load) {
    size_t undisturbed = series_undisturbed(entry);
    printf("  %s: %s; ", entry->peer->name, entry->version);
    if (entry->load.events != load->events)
        printf("%" PRIu64 " events a run; ", entry->load.events);
    if (undisturbed)
        printf("%zu of %zu runs counted, nothing lost\n", undisturbed, entry->count);
    else
        printf("UNRELIABLE: every run had %.0f %% or more stolen\n", 100 * STOLEN_LIMIT);
}

void table_print_case(const comparison *contest) {
    const scenario *load = &contest->load;
    printf("\n%s: %s", load->name, load->about);
    if (load->events)
        printf("; %" PRIu64 " events of %zu bytes a run", load->events, load->body_size);
    putchar('\n');
    printf("  %-26s %-16s %9s %9s %9s %9s\n", "", "peer", "median", "min", "max", "ncs/peer");
    for (size_t figure = 0; load->method->metrics[figure].key; figure++) {
        const metric *shown = &load->method->metrics[figure];
        for (size_t i = 0; i < contest->count; i++) {
            const series *entry = &contest->entries[i];
            print_spread(i ? "" : shown->title, entry, series_figure(entry, figure), shown->scale);
            double ratio = 0;
            if (comparison_ratio(contest, i, figure, &ratio)) printf(" %9.2f", ratio);
            putchar('\n');
        }
    }
    for (size_t i = 0; i < contest->count; i++) {
        const series *entry = &contest->entries[i];
        print_spread(i ? "" : "% of CPU stolen", entry, series_stolen(entry), 0.01);
        putchar('\n');
    }
    for (size_t i = 0; i < contest->count; i++) print_note(&contest->entries[i], load);
    for (const target *goal = load->targets; goal->key; goal++)
        printf("  target %s\n", comparison_judge(contest, goal).text);
    putchar('\n');
    fflush(stdout);
}

void table_print_targets(const comparison *contests, size_t count) {
    puts("Targets");
    for (const comparison *contest = contests; contest < contests + count; contest++)
        for (const target *goal = contest->load.targets; goal->key; goal++)
            printf("  %-16s %s\n", contest->load.name, comparison_judge(contest, goal).text);
}
