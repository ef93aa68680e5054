/*
 * A real PHP's heap, damaged as the input says: each 8 bytes of it choose a word that is in use,
 * and make it another such word, a number, or a little more or less.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "heap/capture.h"
#include "heap/holdings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MAX_CHANGES 256

struct change {
    uint16_t word, how;
    uint32_t number;
};

static struct capture capture;
static ARRAY(uint64_t *) words;

/* Its strings are short, so that nearly every word in use matters. */
static pid_t start_php(void)
{
    int output[2];
    pid_t pid = pipe(output) == 0 ? fork() : -1;
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(output[1], STDOUT_FILENO);
        execlp("php8.2", "php", "-n", "tests/fixtures/heap/roots.php", "short", NULL);
        _exit(EXIT_FAILURE);
    }
    FILE *lines = pid > 0 && close(output[1]) == 0 ? fdopen(output[0], "r") : NULL;
    for (char line[512]; lines && fgets(line, sizeof(line), lines);)
        if (!strcmp(line, "ready\n"))
            return pid;
    return -1;
}

static void take_heap(void)
{
    static struct php_finder *finder;
    static place_list places;
    struct error error = {"php8.2 did not start; run this in the project's top folder"};
    pid_t pid = start_php();
    if (pid < 0 || php_finder_new(&(struct php_finder_options){0}, &finder, &error) < 0 ||
        heap_places_find(finder, pid, &places, &error) < 0 ||
        capture_take(&capture, places.items, (struct capture_options){0}, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        abort();
    }
    capture.copy.place.statics_size = 0; /* they would take most of each run */
    for (uint64_t at = 0; at < capture.copy.size; at += 8) {
        uint64_t *word = (uint64_t *)(capture.copy.room + at);
        if (*word)
            ARRAY_PUSH(words, word);
    }
}

static uint64_t changed(uint64_t word, struct change change)
{
    switch (change.how % 5) {
    case 0:
        return *words.items[change.number % words.count];
    case 1:
        return word + (int8_t)change.number;
    case 2:
        return (word & UINT32_MAX) | (uint64_t)change.number << 32;
    case 3:
        return (word & ~(uint64_t)UINT32_MAX) | change.number;
    default:
        return (uint64_t)(int32_t)change.number;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!words.count)
        take_heap();
    uint64_t *places[MAX_CHANGES], were[MAX_CHANGES];
    size_t count = MIN(size / sizeof(struct change), MAX_CHANGES);
    for (size_t i = 0; i < count; i++) {
        struct change change;
        memcpy(&change, data + i * sizeof(change), sizeof(change));
        places[i] = words.items[change.word % words.count];
        were[i] = *places[i];
        *places[i] = changed(were[i], change);
    }
    struct symbols *symbols = symbols_new();
    struct holdings holdings;
    if (holdings_find(&capture.copy, symbols, 0, &holdings, NULL) == 0) {
        /* No block counts twice, and the heap as PHP made it adds up. */
        uint64_t total = profile_total(holdings.profile);
        if (total > capture.copy.size || (!count && total != capture.usage.size))
            abort();
        holdings_free(&holdings);
    }
    symbols_release(symbols);
    while (count--)
        *places[count] = were[count];
    return 0;
}
