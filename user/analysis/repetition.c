#include "analysis/repetition.h"

#include <string.h>

#include "analysis/calls.h"
#include "analysis/costs.h"
#include "base/text.h"
#include "request/facts.h"

#define LEAST_PART 100

/* These cannot be joined into one call. */
static bool is_local(const char *call)
{
    static const char *const kinds[] = {"file", "lock", "exec"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!strncmp(call + 1, kinds[i], strlen(kinds[i])) &&
            strchr(" ]", call[1 + strlen(kinds[i])]))
            return true;
    return false;
}

/* Takes over the texts of `site`. */
static void add_site(struct repetition *sum, struct repetition site)
{
    add_time(&sum->ns, site.costliest_ns);
    site.ns = sum->ns;
    site.sites = ++sum->sites;
    if (!sum->call ||
        (ORDER(sum->costliest_ns, site.costliest_ns) ?: strcmp(site.call, sum->call)) < 0) {
        repetition_free(sum);
        *sum = site;
    } else {
        repetition_free(&site);
    }
}

static bool matters(const char *call, int64_t ns, int64_t total_ns)
{
    return ns && ns >= total_ns / LEAST_PART && !is_local(call);
}

struct repetition repetition_in_traffic(const struct traffic *traffic, int64_t total_ns)
{
    struct repetition sum = {0};
    for (const struct repeat *repeat = traffic->repeats; repeat; repeat = repeat->hh.next) {
        if (!matters(repeat->call, repeat->ns, total_ns))
            continue;
        add_site(&sum, (struct repetition){.call = xstrdup(repeat->call),
                                           .marker = xmemdup(repeat->call, repeat->marker_size),
                                           .costliest_ns = repeat->ns,
                                           .calls_per_request =
                                               (double)repeat->calls / (double)repeat->requests,
                                           .is_at_least = repeat->is_at_least});
    }
    return sum;
}

/* The calls of one marker from one frame; with no marker, the requests. */
struct site {
    uint32_t name, frame, endpoint; /* the key */
    int64_t calls, ns, requests;
};

struct counting {
    const struct profile *profile;
    struct intern_table sites;
    uint32_t *endpoints; /* by labels: the string, or 0 if requests are not counted by them */
    bool *is_script;     /* by labels: its calls are in no request */
};

static struct site *site_of(struct intern_table *sites, struct site key)
{
    uint32_t id = intern_record(sites, &key);
    return INTERNED(struct site, *sites, id);
}

static struct intern_table new_sites(void)
{
    return intern_table_of_records(sizeof(struct site), 3 * sizeof(uint32_t));
}

static bool may_be_script(const struct profile *profile, uint32_t labels)
{
    struct group_name group = group_name_of_labels(profile->symbols, labels);
    ARRAY_FOR_EACH (conditions, profile->conditions)
        if (conditions->role == ROLE_SCRIPT && !strcmp(conditions->group.text, group.text))
            return true;
    return false;
}

static void note_labels(struct counting *counting)
{
    const struct profile *profile = counting->profile;
    uint32_t sets = symbol_sizes(profile->symbols).label_sets;
    counting->endpoints = xcalloc(sets, sizeof(*counting->endpoints));
    counting->is_script = xcalloc(sets, sizeof(*counting->is_script));
    for (uint32_t id = 0; id < sets; id++) {
        size_t count;
        const struct symbol_label *labels = symbol_labels(profile->symbols, id, &count);
        uint32_t endpoint = 0;
        for (size_t i = 0; i < count; i++)
            if (label_by_key(symbol_string(profile->symbols, labels[i].key)) == LABEL_ENDPOINT)
                endpoint = labels[i].value;
        counting->endpoints[id] = profile->info.requests == REQUESTS_WHOLE ? endpoint : 0;
        counting->is_script[id] = !endpoint && may_be_script(profile, id);
    }
}

static void count_use(void *context, const struct call_use *use)
{
    struct counting *counting = context;
    if (counting->is_script[use->entry->labels])
        return;
    struct site *site = site_of(
        &counting->sites,
        (struct site){.name = use->name,
                      .frame = symbol_stack(counting->profile->symbols, use->application)->frame,
                      .endpoint = counting->endpoints[use->entry->labels]});
    site->calls += use->calls;
    site->ns += use->entry->value;
}

/* Sums each site over the endpoints whose mean request repeats it. */
static struct intern_table sum_repeated(struct counting *counting)
{
    struct intern_table requests = new_sites(), repeated = new_sites();
    PROFILE_FOR_EACH_REQUEST_COUNT (each, counting->profile)
        site_of(&requests, (struct site){.endpoint = counting->endpoints[each->labels]})
            ->requests += each->count;
    for (uint32_t id = 1; id < counting->sites.count; id++) {
        const struct site *site = INTERNED(struct site, counting->sites, id);
        int64_t count = site_of(&requests, (struct site){.endpoint = site->endpoint})->requests;
        if (!count || (double)site->calls <= (double)count * REPEATED_PAST)
            continue;
        struct site *sum =
            site_of(&repeated, (struct site){.name = site->name, .frame = site->frame});
        sum->calls += site->calls;
        sum->ns += site->ns;
        sum->requests += count;
    }
    intern_table_free(&requests);
    return repeated;
}

struct repetition repetition_in_profile(const struct profile *profile)
{
    struct repetition sum = {0};
    if (!profile->info.requests || !profile->total_requests || !profile->total_calls)
        return sum;
    struct counting counting = {.profile = profile, .sites = new_sites()};
    note_labels(&counting);
    calls_visit(profile, count_use, &counting);
    struct intern_table repeated = sum_repeated(&counting);
    for (uint32_t id = 1; id < repeated.count; id++) {
        const struct site *site = INTERNED(struct site, repeated, id);
        const char *marker = symbol_string(profile->symbols, site->name);
        /* The calls past the cap on shapes share a marker, but no shape. */
        if (!matters(marker, site->ns, profile_total(profile)) ||
            text_ends_with(marker, " " OTHER_CALLS "]"))
            continue;
        struct buffer call = {0};
        buffer_printf(&call, "%s%s", marker, site->frame ? " at " : "");
        costs_append_place(&call, profile->symbols, site->frame);
        add_site(&sum, (struct repetition){.call = call.data,
                                           .marker = xstrdup(marker),
                                           .costliest_ns = site->ns,
                                           .calls_per_request =
                                               (double)site->calls / (double)site->requests,
                                           .is_at_least = calls_certainty(profile) != CALLS_EXACT});
    }
    intern_table_free(&repeated);
    intern_table_free(&counting.sites);
    free(counting.endpoints);
    free(counting.is_script);
    return sum;
}

void repetition_free(struct repetition *repetition)
{
    free(repetition->call);
    free(repetition->marker);
}
