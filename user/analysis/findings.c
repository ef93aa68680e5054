#include "analysis/findings.h"

#include <string.h>

#include "analysis/faults.h"
#include "base/text.h"
#include "request/facts.h"

/* In periods. With 20 samples a share is known to about a quarter of itself. */
#define LEAST_SAMPLES_OF_FAULT 20
#define LEAST_SAMPLES_OF_RUN 100
/* However bad a fault is for one small group. */
#define LEAST_SHARE_OF_RUN 0.01

/* A group, with each of the ways in which its processes were set up. */
struct member {
    const struct cost_group *group;
    ARRAY(const struct conditions *) conditions;
};

struct inquiry {
    const struct profile_info *info;
    const struct costs *costs;
    struct repetition repetition;
    ARRAY(struct member) members;
};

/* How far a fault reaches. */
struct extent {
    size_t groups;
    bool is_partial; /* some processes of those groups lack it, and their time cannot be told apart
                      */
    bool is_large_in_a_group;
};

static void list_members(struct inquiry *inquiry, const condition_list *list)
{
    static const struct conditions unknown;
    for (const struct cost_group *group = inquiry->costs->groups; group; group = group->hh.next) {
        struct member member = {.group = group};
        ARRAY_FOR_EACH (conditions, *list)
            if (!strcmp(conditions->group.text, group->name.text))
                ARRAY_PUSH(member.conditions, conditions);
        if (!member.conditions.count)
            ARRAY_PUSH(member.conditions, &unknown);
        ARRAY_PUSH(inquiry->members, member);
    }
}

static int64_t time_of(const struct fault *fault, const int64_t ns[COSTS])
{
    int64_t sum = 0;
    for (enum cost cost = 0; cost < COSTS; cost++)
        add_time(&sum, fault->costs & COST_BIT(cost) ? ns[cost] : 0);
    return sum;
}

static bool is_large(const struct fault *fault, const struct profile_info *info, int64_t ns,
                     int64_t whole_ns)
{
    /* A run that hardly waits has large shares of next to nothing. */
    if (info->mode == MODE_OFFCPU)
        whole_ns = MAX(whole_ns, info->duration_ns);
    return ns / info->period_ns >= LEAST_SAMPLES_OF_FAULT &&
           (double)ns >= fault->least_share * (double)whole_ns;
}

static bool is_costlier(const struct fault *fault, const struct cost_group *a,
                        const struct cost_group *b)
{
    return (ORDER(time_of(fault, a->ns), time_of(fault, b->ns))
                ?: ORDER(a->ns[COST_ALL], b->ns[COST_ALL])
                ?: strcmp(b->name.text, a->name.text)) > 0;
}

static void add_member(const struct fault *fault, const struct member *member, struct proof *proof,
                       struct extent *extent)
{
    const struct cost_group *group = member->group;
    const struct conditions *faulty = NULL;
    bool has_sound = false;
    ARRAY_FOR_EACH (conditions, member->conditions) {
        if (!fault->holds || fault->holds(group, *conditions))
            faulty = faulty ?: *conditions;
        else
            has_sound = true;
    }
    if (!faulty)
        return;
    for (enum cost cost = 0; cost < COSTS; cost++)
        add_time(&proof->ns[cost], group->ns[cost]);
    bool is_large_here =
        is_large(fault, proof->info, time_of(fault, group->ns), group->ns[COST_ALL]);
    extent->groups += is_large_here || fault->is_proved_by_conditions;
    extent->is_partial |= has_sound;
    extent->is_large_in_a_group |= is_large_here;
    if (!proof->group || is_costlier(fault, group, proof->group)) {
        proof->group = group;
        proof->conditions = faulty;
    }
}

static void append_groups(struct proof *proof, size_t groups)
{
    if (!*proof->group->name.text)
        return;
    buffer_printf(&proof->evidence, " Seen in %s", proof->group->name.text);
    if (groups > 1)
        buffer_printf(&proof->evidence, ", and in %zu other group%s of processes", groups - 1,
                      text_plural(groups - 1));
    buffer_append_text(&proof->evidence, ".");
}

static void try_fault(const struct inquiry *inquiry, const struct fault *fault,
                      finding_list *findings)
{
    const struct profile_info *info = inquiry->info;
    struct proof proof = {.info = info,
                          .costs = inquiry->costs,
                          .repetition = &inquiry->repetition,
                          .bound = fault->bound,
                          .search = fault->search};
    struct extent extent = {0};
    ARRAY_FOR_EACH (member, inquiry->members)
        add_member(fault, member, &proof, &extent);
    int64_t total_ns = inquiry->costs->ns[COST_ALL];
    int64_t ns = fault->measure ? fault->measure(&proof) : time_of(fault, proof.ns);
    bool is_measured =
        total_ns / info->period_ns >= LEAST_SAMPLES_OF_RUN &&
        (is_large(fault, info, ns, total_ns) ||
         (extent.is_large_in_a_group && (double)ns >= LEAST_SHARE_OF_RUN * (double)total_ns));
    if (!proof.group || (!is_measured && !fault->is_proved_by_conditions))
        return;
    if (!is_measured)
        proof = (struct proof){.info = info,
                               .group = proof.group,
                               .conditions = proof.conditions,
                               .bound = SHARE_UNKNOWN};
    else if (extent.is_partial && !fault->is_proved_by_conditions)
        proof.bound = SHARE_AT_MOST;
    fault->explain(&proof);
    if (!fault->measure && (fault->holds || inquiry->members.count > 1))
        append_groups(&proof, extent.groups);
    ARRAY_PUSH(*findings, (struct finding){
                              .id = fault->id,
                              .title = fault->title,
                              .remedy = fault->remedy,
                              .bound = proof.bound,
                              .share = is_measured ? (double)ns / (double)total_ns : 0,
                              .ns = is_measured && profile_is_time(info) ? ns : 0,
                              .evidence = proof.evidence.data,
                              .search = proof.search ? xstrdup(proof.search) : NULL,
                          });
}

static int largest_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return ORDER(b->share, a->share) ?: strcmp(a->id, b->id);
}

/* Frees the inquiry's parts. */
static finding_list conclude(struct inquiry *inquiry, const condition_list *conditions)
{
    list_members(inquiry, conditions);
    finding_list findings = {0};
    size_t count;
    const struct fault *faults = faults_all(&count);
    for (size_t i = 0; i < count; i++)
        try_fault(inquiry, &faults[i], &findings);
    ARRAY_SORT(findings, largest_first);
    ARRAY_FOR_EACH (member, inquiry->members)
        ARRAY_FREE(member->conditions);
    ARRAY_FREE(inquiry->members);
    repetition_free(&inquiry->repetition);
    return findings;
}

finding_list findings_of(const struct profile *profile, const struct traffic *traffic)
{
    const struct profile_info *info = &profile->info;
    if (!profile_is_time_of_mode(info) && strcmp(info->column.name, SAMPLES_COLUMN.name) != 0)
        return (finding_list){0};
    struct costs costs = {0};
    costs_add(&costs, profile);
    struct inquiry inquiry = {.info = info,
                              .costs = &costs,
                              .repetition =
                                  traffic ? repetition_in_traffic(traffic, profile_total(profile))
                                          : repetition_in_profile(profile)};
    finding_list findings = conclude(&inquiry, &profile->conditions);
    costs_free(&costs);
    return findings;
}

finding_list findings_of_requests(const struct costs *costs, const struct traffic *traffic,
                                  const condition_list *conditions, int64_t period_ns)
{
    struct profile_info info = {0};
    profile_set_time(&info, MODE_WALL, period_ns);
    struct inquiry inquiry = {.info = &info,
                              .costs = costs,
                              .repetition = repetition_in_traffic(traffic, costs->ns[COST_ALL])};
    return conclude(&inquiry, conditions);
}

void findings_free(finding_list *findings)
{
    ARRAY_FOR_EACH (finding, *findings) {
        free(finding->evidence);
        free(finding->search);
    }
    ARRAY_FREE(*findings);
}

const char *share_bound_name(enum share_bound bound)
{
    static const char *const names[] = {[SHARE_MEASURED] = "measured",
                                        [SHARE_AT_LEAST] = "at_least",
                                        [SHARE_AT_MOST] = "at_most",
                                        [SHARE_UNKNOWN] = "unknown"};
    return names[bound];
}
