#include "rebase/rebase.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "rebase/bias.h"

#define DELETED_SUFFIX " (deleted)"
/* A mapping may be this much larger than its binary, when it ends at a huge page. */
#define MAPPING_SLACK (2U << 20)
#define MAX_OWN_MAPPINGS 4096

struct move {
    Pprof__Mapping *mapping;
    uint64_t bias;
};

struct job {
    struct pprof_file *profile;
    struct binfile *binary;
    struct rebase_outcome *outcome;
    struct error *error;
    uint64_t image_start, image_end; /* link-time */
    const GElf_Phdr *code;           /* the first executable segment */
    ARRAY(struct move) moves;        /* the binary's usable mappings */
};

static uint64_t round_down(uint64_t address, uint64_t unit)
{
    return address - address % MAX(unit, 1);
}

static int measure_image(struct job *job)
{
    job->image_start = UINT64_MAX;
    ARRAY_FOR_EACH (segment, job->binary->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        job->image_start = MIN(job->image_start, round_down(segment->p_vaddr, REBASE_PAGE_SIZE));
        job->image_end = MAX(job->image_end, segment->p_vaddr + segment->p_memsz);
        if (!job->code && segment->p_flags & PF_X)
            job->code = segment;
    }
    if (!job->code)
        return FAIL(job->error, ENOEXEC, "it loads no code; give the program that was profiled");
    return 0;
}

static bool has_binarys_name(const struct job *job, const Pprof__Mapping *mapping)
{
    const char *name = basename(pprof_string(job->profile, mapping->file));
    const char *own = basename(job->binary->name);
    return text_starts_with(name, own) &&
           (!name[strlen(own)] || !strcmp(name + strlen(own), DELETED_SUFFIX));
}

static const char *build_id_of(const struct job *job, const Pprof__Mapping *mapping)
{
    return pprof_string(job->profile, mapping->build_id);
}

static bool has_binarys_id(const struct job *job, const Pprof__Mapping *mapping)
{
    /* perf pads a short id with zeros. */
    const char *id = build_id_of(job, mapping), *own = job->binary->build_id.hex;
    size_t size = strlen(own);
    return size && !strncasecmp(id, own, size) && !id[size + strspn(id + size, "0")];
}

static bool is_own(const struct job *job, const Pprof__Mapping *mapping)
{
    return *build_id_of(job, mapping) ? has_binarys_id(job, mapping)
                                      : has_binarys_name(job, mapping);
}

/* False if the mapping does not say where the binary was. */
static bool find_bias(const struct job *job, const Pprof__Mapping *mapping, uint64_t *bias)
{
    if (mapping->limit <= mapping->start ||
        mapping->limit - mapping->start > job->image_end - job->image_start + MAPPING_SLACK)
        return false;
    if (binfile_load_bias(job->binary, mapping->start, mapping->file_offset, bias))
        return true;
    uint64_t address;
    if (!binfile_offset_to_address(job->binary, mapping->file_offset, &address))
        return false;
    *bias = mapping->start - address;
    return true;
}

static void add_if_usable(struct job *job, Pprof__Mapping *mapping)
{
    struct move move = {.mapping = mapping};
    if (find_bias(job, mapping, &move.bias))
        ARRAY_PUSH(job->moves, move);
}

static int refuse_build(const struct job *job, const Pprof__Mapping *mapping)
{
    const char *own = job->binary->build_id.hex;
    return FAIL(job->error, EINVAL,
                "its build id is %s, but the profile's %.200s has the build id %.128s; give the "
                "very build that was profiled",
                *own ? own : "missing", pprof_string(job->profile, mapping->file),
                build_id_of(job, mapping));
}

/* Finds the binary's usable mappings. `blank` is one that may be the binary's but tells nothing. */
static int find_mappings(struct job *job, Pprof__Mapping **blank)
{
    const Pprof__Profile *message = job->profile->message;
    Pprof__Mapping *same_name = NULL, *program = NULL;
    for (size_t i = 0; i < message->n_mappings; i++) {
        Pprof__Mapping *mapping = message->mappings[i];
        if (is_own(job, mapping)) {
            add_if_usable(job, mapping);
            *blank = *blank ? *blank : mapping;
        } else if (has_binarys_name(job, mapping)) {
            same_name = mapping;
        }
        if (!program && pprof_string(job->profile, mapping->file)[0] != '[')
            program = mapping;
    }
    if (job->moves.count > MAX_OWN_MAPPINGS)
        return FAIL(job->error, E2BIG, "the profile maps it more than the limit of %d times",
                    MAX_OWN_MAPPINGS);
    if (*blank || !program)
        return 0;
    if (same_name || *build_id_of(job, program))
        return refuse_build(job, same_name ? same_name : program);
    /* The main program comes first, and may have been renamed since. */
    add_if_usable(job, program);
    *blank = program;
    return 0;
}

/* The move of a location's mapping. One that has no mapping goes by its address. */
static const struct move *move_of(const struct job *job, const Pprof__Location *location)
{
    ARRAY_FOR_EACH (move, job->moves) {
        const Pprof__Mapping *mapping = move->mapping;
        if (location->mapping_id ? location->mapping_id == mapping->id
                                 : move->bias && location->address >= mapping->start &&
                                       location->address < mapping->limit)
            return location->address ? move : NULL;
    }
    return NULL;
}

/* With no build id to go by, only the symbols can tell a wrong binary. */
static int check_symbols(struct job *job)
{
    const Pprof__Profile *message = job->profile->message;
    struct named_addresses named = named_addresses_new(job->profile, job->binary);
    for (size_t i = 0; i < message->n_locations; i++) {
        Pprof__Location moved = *message->locations[i];
        const struct move *move = move_of(job, &moved);
        if (!move || has_binarys_id(job, move->mapping))
            continue;
        moved.address -= move->bias;
        named_addresses_add(&named, &moved);
    }
    bool accepted = named_addresses_fit(&named, 0);
    bool any = named.all.count;
    named_addresses_free(&named);
    if (!accepted)
        return FAIL(job->error, EINVAL,
                    "the profile's functions are not at its symbols; give the very build that was "
                    "profiled");
    if (!any && !is_own(job, job->moves.items[0].mapping))
        return FAIL(job->error, EINVAL,
                    "no mapping of the profile has its name or build id, and no symbol shows that "
                    "it is the same program; give the file that was profiled, under its own name");
    return 0;
}

static bool is_unplaced(const Pprof__Location *location, const Pprof__Mapping *blank)
{
    return location->address &&
           (!location->mapping_id || (blank && location->mapping_id == blank->id));
}

static int infer_bias(struct job *job, const Pprof__Mapping *blank, uint64_t *bias)
{
    const Pprof__Profile *message = job->profile->message;
    struct named_addresses named = named_addresses_new(job->profile, job->binary);
    for (size_t i = 0; i < message->n_locations; i++)
        if (is_unplaced(message->locations[i], blank))
            named_addresses_add(&named, message->locations[i]);
    *bias = 0;
    bool is_fixed = job->binary->header.e_type == ET_EXEC && named_addresses_fit(&named, 0);
    int result = is_fixed ? 0 : named_addresses_infer_bias(&named, bias, job->error);
    named_addresses_free(&named);
    return result;
}

static Pprof__Mapping *insert_mapping(struct job *job)
{
    Pprof__Profile *message = job->profile->message;
    Pprof__Mapping *mapping = xcalloc(1, sizeof(*mapping));
    pprof__mapping__init(mapping);
    while (pprof_place(&job->profile->mappings, ++mapping->id) != PPROF_NO_PLACE)
        continue;
    message->mappings = xreallocarray(message->mappings, message->n_mappings + 1, sizeof(void *));
    memmove(message->mappings + 1, message->mappings, message->n_mappings++ * sizeof(void *));
    return message->mappings[0] = mapping;
}

/* Makes the mapping that the profile lacks, as it was at run time, and puts its locations in it. */
static int restore_mapping(struct job *job, Pprof__Mapping *blank, uint64_t bias)
{
    const Pprof__Profile *message = job->profile->message;
    const GElf_Phdr *code = job->code;
    Pprof__Mapping *mapping = blank ? blank : insert_mapping(job);
    uint64_t lead = code->p_vaddr % REBASE_PAGE_SIZE;
    mapping->start = code->p_vaddr - lead + bias;
    mapping->limit = mapping->start + roundup(lead + code->p_memsz, REBASE_PAGE_SIZE);
    mapping->file_offset = code->p_offset - lead;
    char *path = realpath(job->binary->name, NULL);
    if (!is_own(job, mapping))
        mapping->file = pprof_add_string(job->profile, path ? path : job->binary->name);
    free(path);
    if (!*build_id_of(job, mapping))
        mapping->build_id = pprof_add_string(job->profile, job->binary->build_id.hex);
    ARRAY_PUSH(job->moves, (struct move){.mapping = mapping, .bias = bias});

    size_t inside = 0;
    for (size_t i = 0; i < message->n_locations; i++) {
        Pprof__Location *location = message->locations[i];
        if (!is_unplaced(location, blank))
            continue;
        /* A blank mapping also held the locations of libraries, which stay where they are. */
        bool is_inside = location->address >= mapping->start && location->address < mapping->limit;
        location->mapping_id = is_inside ? mapping->id : 0;
        inside += is_inside;
        /* Otherwise pprof names the location again, and may lose its inlined calls. */
        mapping->has_functions |= !blank && is_inside && location->n_lines;
    }
    if (!inside)
        return FAIL(job->error, EINVAL,
                    "at that load address its code holds none of the profile's addresses; check "
                    "the binary and --load-address");
    return 0;
}

static void move_mapping(const struct job *job, const struct move *move)
{
    Pprof__Mapping *mapping = move->mapping;
    mapping->start -= move->bias;
    mapping->limit -= move->bias;
    /* `go tool pprof` takes every mapping to start here, which with 64 KiB segments it may not. */
    const GElf_Phdr *code = job->code;
    uint64_t lead = mapping->start - round_down(code->p_vaddr, code->p_align);
    if (mapping->start < code->p_vaddr + code->p_memsz && lead <= mapping->file_offset) {
        mapping->start -= lead;
        mapping->file_offset -= lead;
    }
}

/* The mappings of several processes are now the same, and pprof would list each function twice. */
static void drop_repeated_mappings(struct job *job)
{
    Pprof__Profile *message = job->profile->message;
    uint64_t *replacements = xcalloc(message->n_mappings, sizeof(uint64_t));
    ARRAY_FOR_EACH (move, job->moves) {
        const Pprof__Mapping *mapping = move->mapping;
        for (const struct move *first = job->moves.items; first < move; first++) {
            if (first->mapping->start == mapping->start &&
                first->mapping->limit == mapping->limit && first->mapping->file == mapping->file) {
                replacements[pprof_place(&job->profile->mappings, mapping->id)] =
                    first->mapping->id;
                break;
            }
        }
    }
    for (size_t i = 0; i < message->n_locations; i++) {
        uint64_t *id = &message->locations[i]->mapping_id;
        if (*id && replacements[pprof_place(&job->profile->mappings, *id)])
            *id = replacements[pprof_place(&job->profile->mappings, *id)];
    }
    size_t kept = 0;
    for (size_t i = 0; i < message->n_mappings; i++) {
        if (replacements[i])
            protobuf_c_message_free_unpacked(&message->mappings[i]->base, NULL);
        else
            message->mappings[kept++] = message->mappings[i];
    }
    message->n_mappings = kept;
    free(replacements);
}

static void point_at(struct job *job, const char *path)
{
    int64_t file = job->moves.items[0].mapping->file;
    if (strcmp(pprof_string(job->profile, file), path) != 0)
        file = pprof_add_string(job->profile, path);
    ARRAY_FOR_EACH (move, job->moves)
        move->mapping->file = file;
}

static void apply_moves(struct job *job, const struct rebase_options *options)
{
    const Pprof__Profile *message = job->profile->message;
    for (size_t i = 0; i < message->n_locations; i++) {
        Pprof__Location *location = message->locations[i];
        const struct move *move = move_of(job, location);
        if (!move)
            continue;
        location->address -= move->bias;
        location->mapping_id = move->mapping->id;
        job->outcome->moved += move->bias != 0;
    }
    ARRAY_FOR_EACH (move, job->moves)
        move_mapping(job, move);
    if (options->new_path)
        point_at(job, options->new_path);
    if (job->moves.count > 1) /* a restored mapping, which has no place in the index, is alone */
        drop_repeated_mappings(job);
}

static int require_addresses(const struct job *job)
{
    const Pprof__Profile *message = job->profile->message;
    for (size_t i = 0; i < message->n_locations; i++)
        if (message->locations[i]->address)
            return 0;
    return FAIL(job->error, ENODATA, "the profile has no addresses; record it with --native");
}

static int plan_moves(struct job *job, const struct rebase_options *options)
{
    Pprof__Mapping *blank = NULL;
    int result = measure_image(job);
    if (result == 0)
        result = require_addresses(job);
    if (result == 0)
        result = find_mappings(job, &blank);
    if (result < 0)
        return result;
    if (job->moves.count) {
        if (options->has_load_address)
            log_note("--load-address is not used: the profile has a mapping of the binary");
        return check_symbols(job);
    }
    uint64_t bias = options->load_address - job->image_start;
    job->outcome->basis = options->has_load_address ? REBASE_BY_LOAD_ADDRESS : REBASE_BY_SYMBOLS;
    if (!options->has_load_address)
        result = infer_bias(job, blank, &bias);
    return result < 0 ? result : restore_mapping(job, blank, bias);
}

int rebase(struct pprof_file *profile, struct binfile *binary, const struct rebase_options *options,
           struct rebase_outcome *outcome, struct error *error)
{
    *outcome = (struct rebase_outcome){.locations = profile->message->n_locations};
    struct job job = {.profile = profile, .binary = binary, .outcome = outcome, .error = error};
    int result = plan_moves(&job, options);
    if (result == 0)
        apply_moves(&job, options);
    else
        error_prefix(error, "cannot rebase onto %s", binary->name);
    ARRAY_FREE(job.moves);
    return result;
}
