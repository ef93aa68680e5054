#include "target/places.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "binfile/functions.h"
#include "binfile/symbols.h"
#include "php/handlers.h"
#include "proc/files.h"

#define MAX_FILES 64
#define CURL_FUNCTION "curl_easy_setopt"

struct search {
    const struct php_process *process;
    const struct proc_maps *maps;
    const struct proc_mapping *engine; /* of its data, which is never moved */
    struct places *places;
    bool moves_its_code;
};

uint64_t places_signature(const struct php_process *process, const struct proc_maps *maps,
                          uint64_t lineage)
{
    /* Each FPM may have disabled other functions. Scripts come too often to look at each. */
    uint64_t signature = process->runtime->engine.server == SERVER_FASTCGI ? lineage : 0;
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        const uint64_t file[] = {mapping->device, mapping->inode, mapping->end - mapping->start,
                                 XXH3_64bits(mapping->path, strlen(mapping->path))};
        if (mapping->executable && mapping->inode && !mapping->shared)
            signature += XXH3_64bits(file, sizeof(file));
    }
    return signature;
}

static bool is_libcurl(const struct proc_mapping *mapping)
{
    return text_starts_with(basename(mapping->path), "libcurl");
}

/* NULL if no probe may go there. */
static struct binfile *file_of(struct search *search, const struct proc_mapping *mapping,
                               size_t *index)
{
    struct places *places = search->places;
    if (!mapping || !mapping->executable || mapping->shared || !mapping->inode)
        return NULL;
    for (*index = 0; *index < places->files.count; ++*index)
        if (places->files.items[*index].inode == mapping->inode &&
            places->files.items[*index].device == mapping->device)
            return places->files.items[*index].binary;
    if (places->files.count == MAX_FILES)
        return NULL;
    struct place_file file = {.device = mapping->device, .inode = mapping->inode};
    int fd = proc_open_mapped(search->process->pid, mapping);
    if (fd >= 0 && binfile_open(fd, mapping->path, &file.binary, NULL) == 0) {
        bool is_php = binfile_symbol(file.binary, "get_module").name ||
                      binfile_symbol(file.binary, "zend_extension_entry").name ||
                      binfile_symbol(file.binary, CURL_FUNCTION).name;
        if (!is_php && !(search->engine && mapping->inode == search->engine->inode &&
                         mapping->device == search->engine->device)) {
            binfile_close(file.binary);
            file.binary = NULL;
        }
    }
    ARRAY_PUSH(places->files, file);
    return file.binary;
}

static void add_place(struct search *search, uint64_t address, struct place place)
{
    struct places *places = search->places;
    const struct proc_mapping *mapping = proc_maps_find(search->maps, address);
    struct binfile *file = file_of(search, mapping, &place.file);
    if (!file && search->moves_its_code)
        return;
    place.offset = file ? address - mapping->start + mapping->file_offset : 0;
    if (file && places->files.items[place.file].is_copied)
        return;
    if (file && binfile_offset_to_address(file, place.offset, &address) &&
        binfile_starts_function(file, address))
        ARRAY_PUSH(places->list, place);
    else if (!places->trouble)
        places->trouble =
            xasprintf("%s() is %s", place.function,
                      file ? "not in its file's unwind table" : "in no readable file of PHP's");
}

/* The library is one of its own, or was linked into the file that has `handler`. */
static void add_curl(struct search *search, uint64_t handler)
{
    ARRAY_FOR_EACH (mapping, search->maps->mappings) {
        struct place place = {
            .kind = PROBE_CURL_OPTION, .function = CURL_FUNCTION, .sets_up_handles = true};
        if (!is_libcurl(mapping) && (handler < mapping->start || handler >= mapping->end))
            continue;
        struct binfile *file = file_of(search, mapping, &place.file);
        uint64_t address = file ? binfile_symbol(file, CURL_FUNCTION).address : 0;
        if (address && binfile_address_to_offset(file, address, &place.offset))
            ARRAY_PUSH(search->places->list, place);
    }
}

static int add_calls(struct search *search, const struct rules *rules)
{
    size_t count = rules->functions.count;
    struct php_handler *handlers = xcalloc(count, sizeof(*handlers));
    for (size_t i = 0; i < count; i++)
        handlers[i] = (struct php_handler){.class_name = rules->functions.items[i].class_name,
                                           .name = rules->functions.items[i].name};
    int result = php_find_handlers(search->process, handlers, count);
    uint64_t curl = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        const struct rule_function *function = &rules->functions.items[i];
        const struct rule *rule = rules_get(rules, function->rule);
        if (rule->curl_handle != NO_VALUE)
            curl = curl ?: handlers[i].address;
        if (handlers[i].address && (rule->is_counted || rule->remember.count))
            add_place(search, handlers[i].address,
                      (struct place){.kind = PROBE_CALL,
                                     .function = function->written,
                                     .sets_up_handles = rule->remember.count});
    }
    if (curl)
        add_curl(search, curl);
    free(handlers);
    if (result == -ENOTSUP)
        search->places->trouble = xasprintf("the layout from %s lacks func.handler; make it again",
                                            search->process->runtime->layout_source);
    return result == -ENOTSUP ? 0 : result;
}

/* A function of PHP's own file, at a link-time address; 0 if it has none. */
static void add_own(struct search *search, uint64_t address, enum probe_kind kind, const char *name)
{
    if (address)
        add_place(search, search->process->bias + address,
                  (struct place){.kind = kind, .function = name});
}

static void add_fatal_errors(struct search *search)
{
    const struct php_addresses *addresses = &search->process->runtime->addresses;
    add_own(search, addresses->bailout, PROBE_BAILOUT, "_zend_bailout");
    add_own(search, addresses->slow_paths.delayed_error, PROBE_BAILOUT, "zend_mm_delayed_verror");
}

static void add_growth(struct search *search)
{
    const struct php_runtime *php = search->process->runtime;
    const struct php_slow_paths *paths = &php->addresses.slow_paths;
    if (!paths->pages && !search->places->trouble)
        search->places->trouble =
            xasprintf("the code of _emalloc_large() and _emalloc_huge() in %s does not show where "
                      "they get pages, as in a debug build or one with far more inlining than -O3; "
                      "use a build made with -O2",
                      php->path);
    add_own(search, php->addresses.request_end, PROBE_HEAP_END, "zend_deactivate");
    add_own(search, paths->huge, PROBE_GROWTH, "zend_mm_alloc_huge");
    add_own(search, paths->pages, PROBE_GROWTH, "zend_mm_alloc_pages");
}

static void add_outcomes(struct search *search)
{
    const struct php_process *process = search->process;
    const struct php_addresses *addresses = &process->runtime->addresses;
    add_own(search, addresses->uncaught, PROBE_UNCAUGHT, "zend_exception_error");
    struct php_handler answers[] = {{.class_name = "", .name = "fastcgi_finish_request"},
                                    {.class_name = "", .name = "litespeed_finish_request"}};
    php_find_handlers(process, answers, COUNT_OF(answers));
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (answers[i].address)
            add_place(search, answers[i].address,
                      (struct place){.kind = PROBE_ANSWER, .function = answers[i].name});
}

/* FrankenPHP's worker mode takes its requests inside one of PHP's. */
static void add_worker_marks(struct search *search)
{
    const struct php_process *process = search->process;
    const struct php_addresses *addresses = &process->runtime->addresses;
    struct php_handler handler = {.class_name = "", .name = "frankenphp_handle_request"};
    if (process->runtime->engine.threading == THREADING_NONE || !addresses->sapi_activate ||
        !addresses->sapi_deactivate || php_find_handlers(process, &handler, 1) < 0 ||
        !handler.address)
        return;
    search->places->has_second_starts = true;
    add_place(search, process->bias + addresses->sapi_deactivate,
              (struct place){.kind = PROBE_REQUEST_END, .function = "sapi_deactivate"});
    add_place(search, process->bias + addresses->sapi_activate,
              (struct place){.kind = PROBE_REQUEST_START, .function = "sapi_activate"});
}

/* See bpf/huge_pages.bpf.c. */
static void guard_engine(struct search *search)
{
    const struct php_runtime *php = search->process->runtime;
    search->moves_its_code = php_moves_its_code(search->process);
    if (!search->moves_its_code && php->set_switch_offset)
        add_place(search, search->process->bias + php->addresses.set_switch,
                  (struct place){.kind = PROBE_SWITCH_SET, .function = "OnUpdateBool"});
    if (!search->moves_its_code || !search->engine)
        return;
    /* None of its code need be left in the file's mappings. */
    struct proc_mapping code = *search->engine;
    code.executable = true;
    size_t index;
    if (file_of(search, &code, &index))
        search->places->files.items[index].is_copied = true;
}

int places_find(const struct php_process *process, const struct proc_maps *maps,
                const struct rules *rules, struct place_wishes wishes, struct places *places)
{
    const struct php_addresses *addresses = &process->runtime->addresses;
    struct search search = {.process = process,
                            .maps = maps,
                            .engine = proc_maps_find(maps, process->bias + addresses->data_address),
                            .places = places};
    int result = php_check_started(process, NULL);
    if (result == 0)
        guard_engine(&search);
    if (result == 0 && rules)
        result = add_calls(&search, rules);
    if (result == 0 && wishes.outcomes)
        add_outcomes(&search);
    if (result == 0 && (wishes.outcomes || wishes.limits))
        add_fatal_errors(&search);
    if (result == 0 && wishes.growth)
        add_growth(&search);
    if (result == 0 && addresses->request_start && addresses->request_end) {
        add_place(&search, process->bias + addresses->request_end,
                  (struct place){.kind = PROBE_REQUEST_END, .function = "zend_deactivate"});
        add_place(&search, process->bias + addresses->request_start,
                  (struct place){.kind = PROBE_REQUEST_START, .function = "php_request_startup"});
        add_worker_marks(&search);
    }
    /* The files of a process that is ending cannot be opened. */
    if (result == 0 && places->trouble && !proc_view_id(process->pid))
        result = -ESRCH;
    if (result < 0)
        places_free(places);
    return result;
}

void places_free(struct places *places)
{
    ARRAY_FOR_EACH (file, places->files)
        binfile_close(file->binary);
    ARRAY_FREE(places->files);
    ARRAY_FREE(places->list);
    free(places->trouble);
    places->trouble = NULL;
}
