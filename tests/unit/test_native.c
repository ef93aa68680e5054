/* Unwinds copies of this process's own stack. glibc's backtrace() says what is true. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/text.h"
#include "native/kernel.h"
#include "native/native.h"
#include "proc/maps.h"
#include "symbol/frames.h"

#define KEEP_FRAME __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("")
#define MISSING "[native frames missing]"
#define NO_SUCH_PID 0x7ff00000

#if defined(__x86_64__)
#define RECORD_PC 16
#define RECORD_SP 19
#else
#define RECORD_PC 32
#define RECORD_SP 31
#endif

static struct native_record record;
static void *returns[MAX_NATIVE_FRAMES];
static int return_count;
static uintptr_t stack_end;

static struct native_symbolizer *symbolizer;
static struct symbols *symbols;
static struct native_stack sample;
static frame_list frames;

__attribute__((no_sanitize("address"))) static void copy_context(const ucontext_t *context)
{
    memset(&record, 0, sizeof(record));
#if defined(__x86_64__)
    static const int order[] = {REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP, REG_RBX, REG_R11,
                                REG_R10, REG_R9,  REG_R8,  REG_RAX, REG_RCX, REG_RDX, REG_RSI,
                                REG_RDI, REG_RAX, REG_RIP, REG_RAX, REG_EFL, REG_RSP};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        record.registers[i] = context->uc_mcontext.gregs[order[i]];
#else
    memcpy(record.registers, context->uc_mcontext.regs, sizeof(context->uc_mcontext.regs));
    record.registers[RECORD_SP] = context->uc_mcontext.sp;
    record.registers[RECORD_PC] = context->uc_mcontext.pc;
#endif
    record.stack_address = record.registers[RECORD_SP];
    record.stack_size = MIN(stack_end - record.stack_address, MAX_NATIVE_STACK);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const volatile uint8_t *live = (const uint8_t *)record.stack_address;
    for (size_t i = 0; i < record.stack_size; i++)
        record.stack[i] = live[i];
}

KEEP_FRAME static void capture(void)
{
    ucontext_t context;
    getcontext(&context);
    copy_context(&context);
    return_count = backtrace(returns, MAX_NATIVE_FRAMES);
}

/* A frame of varying size is found through the frame pointer, which its callees must give back. */
KEEP_FRAME static void with_frame_pointer(size_t size)
{
    volatile char *room = __builtin_alloca(size);
    room[0] = 0;
    capture();
    NO_TAIL_CALL();
}

static int compare_and_capture(const void *left, const void *right)
{
    with_frame_pointer(100);
    return *(const char *)left - *(const char *)right;
}

KEEP_FRAME static void through_libc(void)
{
    char items[] = {2, 1};
    qsort(items, 2, 1, compare_and_capture);
    NO_TAIL_CALL();
}

static const char *name_at(size_t index)
{
    return symbol_string(symbols, symbol_frame_function(symbols, frames.items[index])->name);
}

static const struct symbol_frame *leaf(void)
{
    return symbol_frame(symbols, frames.items[frames.count - 1]);
}

/* Unwinds `record` under the PHP function `php`, or none, and returns the folded stack. */
static const char *unwind(const char *php)
{
    static struct buffer text;
    uint32_t stack = 0;
    if (php)
        stack = symbol_intern_stack(symbols, 0,
                                    symbol_intern_named_frame(symbols, php, FUNCTION_INTERNAL));
    symbol_stack_frames(symbols, native_extend_stack(symbolizer, symbols, stack, &sample), &frames);
    buffer_clear(&text);
    for (size_t i = 0; i < frames.count; i++)
        buffer_printf(&text, "%s%s", i ? ";" : "", name_at(i));
    return buffer_text(&text);
}

/* Our callers are backtrace()'s, from the root. Sanitizers add a frame at its leaf. */
static void assert_matches_backtrace(void)
{
    assert_in_range(return_count - frames.count, 0, 1);
    for (size_t i = 0; i + 1 < frames.count; i++)
        assert_in_range((uintptr_t)returns[return_count - 1 - i] -
                            symbol_frame(symbols, frames.items[i])->address,
                        0, 1);
}

static void start_at(const void *address)
{
    capture();
    record.registers[RECORD_PC] = (uintptr_t)address;
}

static void agrees_with_backtrace_through_a_library(void **state)
{
    (void)state;
    through_libc();
    const char *folded = unwind(NULL);
    assert_true(text_starts_with(folded, "_start;"));
    assert_non_null(strstr(folded, ";through_libc;"));
    assert_true(text_ends_with(folded, ";compare_and_capture;with_frame_pointer;capture"));
    assert_matches_backtrace();
}

static void stops_at_the_vm_and_keeps_its_frame(void **state)
{
    (void)state;
    through_libc();
    unwind(NULL);
    uint64_t call = symbol_frame(symbols, frames.items[frames.count - 3])->address;
    symbols_release(symbols);
    symbols = symbols_new();
    sample.interpreter_start = (uintptr_t)compare_and_capture;
    sample.interpreter_end = call + 1;
    assert_string_equal(unwind("usort"), "usort;compare_and_capture;with_frame_pointer;capture");
    assert_int_equal(symbol_frame(symbols, frames.items[1])->address, call);
}

static void on_signal(int signal)
{
    (void)signal;
    capture();
    NO_TAIL_CALL();
}

static void passes_a_signal_frame(void **state)
{
    (void)state;
#if defined(__aarch64__)
    print_message("arm64's signal return has no unwind table\n");
    skip();
#endif
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    assert_true(text_starts_with(unwind(NULL), "_start;"));
    assert_matches_backtrace();
}

static volatile sig_atomic_t interrupted;

static void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (!interrupted)
        copy_context(context);
    interrupted = 1;
}

KEEP_FRAME static void work_until_interrupted(void)
{
    char text[64];
    struct timespec now;
    for (interrupted = 0; !interrupted;) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        snprintf(text, sizeof(text), "%ld", now.tv_nsec);
    }
}

/* A timer stops code anywhere: in prologues, epilogues, the PLT and the vdso. */
static void unwinds_from_any_instruction(void **state)
{
    (void)state;
    const int rounds = 1000;
    int whole = 0, in_vdso = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < rounds; i++) {
        work_until_interrupted();
        const char *folded = unwind(NULL);
        if (text_starts_with(folded, MISSING))
            continue;
        assert_true(text_starts_with(folded, "_start;"));
        assert_non_null(strstr(folded, ";unwinds_from_any_instruction;work_until_interrupted"));
        whole++;
        in_vdso += symbol_mapping(symbols, leaf()->mapping)->start == getauxval(AT_SYSINFO_EHDR);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
#if defined(__x86_64__)
    assert_int_equal(whole, rounds);
#else
    assert_true(whole > rounds / 2); /* the PLT has no unwind table */
#endif
    assert_int_equal(in_vdso > 0, getauxval(AT_SYSINFO_EHDR) != 0);
}

static void a_short_copy_is_marked(void **state)
{
    (void)state;
    through_libc();
    record.stack_size = 0;
    assert_string_equal(unwind("usort"), "usort;" MISSING ";capture");
    memset(&record, 0, sizeof(record));
    assert_string_equal(unwind("usort"), "usort;" MISSING);
}

static void a_garbled_stack_ends(void **state)
{
    (void)state;
    through_libc();
    uint64_t words[MAX_NATIVE_STACK / 8];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uintptr_t)through_libc + 1;
    memcpy(record.stack, words, sizeof(words));
    record.stack_size = UINT16_MAX;
    assert_true(text_starts_with(unwind(NULL), MISSING));
    assert_in_range(frames.count, 2, MAX_NATIVE_FRAMES + 1);
}

static void finds_a_library_loaded_later(void **state)
{
    (void)state;
    capture();
    unwind(NULL);
    void *library = dlopen("libBrokenLocale.so.1", RTLD_NOW);
    void *function = dlsym(library, "__ctype_get_mb_cur_max");
    start_at(function);
    assert_true(text_ends_with(unwind(NULL), ";__ctype_get_mb_cur_max"));

    struct proc_maps maps;
    assert_int_equal(proc_maps_read(getpid(), &maps), 0);
    const struct proc_mapping *truth = proc_maps_find(&maps, (uintptr_t)function);
    const struct symbol_mapping *mapping = symbol_mapping(symbols, leaf()->mapping);
    assert_int_equal(leaf()->address, (uintptr_t)function);
    assert_int_equal(mapping->start, truth->start);
    assert_int_equal(mapping->limit, truth->end);
    assert_int_equal(mapping->file_offset, truth->file_offset);
    assert_string_equal(symbol_string(symbols, mapping->file), truth->path);
    assert_int_equal(strlen(symbol_string(symbols, mapping->build_id)), 40);
    proc_maps_free(&maps);
    dlclose(library);
}

__asm__(".pushsection .text\n.type neighbour, %function\nneighbour: nop\n"
        ".size neighbour, . - neighbour\n.global nameless\nnameless: nop\n.popsection");
extern const char neighbour[], nameless[];

static void an_address_without_a_symbol_is_an_offset(void **state)
{
    (void)state;
    Dl_info info;
    char expected[64];
    dladdr(nameless, &info);
    snprintf(expected, sizeof(expected), MISSING ";test_native+0x%tx",
             nameless - (const char *)info.dli_fbase);
    start_at(nameless);
    assert_string_equal(unwind(NULL), expected);
    start_at(neighbour);
    assert_string_equal(unwind(NULL), MISSING ";neighbour");
}

static void names_generated_code_and_goes_no_further(void **state)
{
    (void)state;
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    start_at(mmap(NULL, 1, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    assert_string_equal(unwind("preg_match"), "preg_match;" MISSING ";[pcre jit]");
    assert_string_equal(unwind("FFI::call"), "FFI::call;" MISSING ";[generated code]");
    start_at(mmap(NULL, 1, all, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    assert_string_equal(unwind("hot"), "hot;[opcache jit]");
}

static size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static void a_process_that_has_gone_borrows_from_its_lineage(void **state)
{
    (void)state;
    through_libc();
    unwind(NULL);
    native_forget_process(symbolizer, sample.pid);
    size_t descriptors = open_descriptors();
    for (sample.pid = NO_SUCH_PID; sample.pid < NO_SUCH_PID + 10000; sample.pid++)
        unwind(NULL);
    assert_matches_backtrace();
    assert_int_equal(open_descriptors(), descriptors);
    sample.lineage++;
    assert_string_equal(unwind(NULL), MISSING);
}

static void a_process_that_runs_another_program_lends_no_names(void **state)
{
    (void)state;
    capture();
    sample.interpreter_start = 0x1000;
    assert_string_equal(unwind(NULL), MISSING);
}

static void serves_the_next_profile(void **state)
{
    (void)state;
    through_libc();
    unwind("a");
    symbols_release(symbols);
    symbols = symbols_new();
    unwind(NULL);
    assert_matches_backtrace();
}

/* As opcache.huge_code_pages does. */
static void move_to_anonymous_memory(uintptr_t start, size_t size)
{
    void *code = (void *)start; // NOLINT(performance-no-int-to-ptr)
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code, size);
    __builtin___clear_cache(copy, copy + size);
    assert_int_equal(mprotect(copy, size, PROT_READ | PROT_EXEC), 0);
    assert_ptr_equal(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code), code);
}

static void code_moved_out_of_its_file_keeps_its_names(void **state)
{
    (void)state;
    uintptr_t function = (uintptr_t)native_extend_stack, page = getpagesize();
    move_to_anonymous_memory(function & -page, page);
    start_at(native_extend_stack);
    assert_true(text_ends_with(unwind(NULL), ";native_extend_stack"));
    assert_int_equal(symbol_mapping(symbols, leaf()->mapping)->start, function & -page);
}

static void read_kernel_text(struct kernel_symbols *kernel, const char *text)
{
    char path[32];
    int fd = memfd_create("kallsyms", 0);
    dprintf(fd, "%s", text);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    kernel_symbols_read(kernel, path);
    close(fd);
}

static void kernel_names_end_where_their_owner_does(void **state)
{
    (void)state;
    struct kernel_symbols kernel = {0};
    read_kernel_text(&kernel, "ffff1000 T vfs_read\nffff1000 T __alias\nffff1100 t vfs_write\n"
                              "ffff1200 T _etext\nffff2000 D jiffies\n"
                              "ffff5100 t second\t[xfs]\nffff5000 t first\t[xfs]\n"
                              "ffff6000 t other\t[nfs]\n"
                              "ffff7000 t bpf_prog_a\t[bpf]\nffff8000 t bpf_prog_b\t[bpf]\n");
    assert_string_equal(kernel_symbols_find(&kernel, 0xffff10ff), "vfs_read");
    assert_string_equal(kernel_symbols_find(&kernel, 0xffff1100), "vfs_write");
    assert_string_equal(kernel_symbols_find(&kernel, 0xffff5010), "first");
    const uint64_t nowhere[] = {0xffff0fff, 0xffff2000, 0xffff5f00, 0xffff7800, 0xffff9000};
    for (size_t i = 0; i < COUNT_OF(nowhere); i++)
        assert_null(kernel_symbols_find(&kernel, nowhere[i]));
    kernel_symbols_free(&kernel);

    read_kernel_text(&kernel, "00000000 T vfs_read\n00000000 T vfs_write\n");
    assert_null(kernel_symbols_find(&kernel, 0xffff1000));
    kernel_symbols_free(&kernel);
}

static void kernel_frames_go_on_top_without_our_tracing(void **state)
{
    (void)state;
    static const char *const names[] = {"bpf_trace_run4", "__schedule", "schedule", "vfs_read"};
    struct kernel_symbols kernel = {0};
    kernel_symbols_read(&kernel, "/proc/kallsyms");
    memset(&record, 0, sizeof(record));
    record.kernel[record.kernel_frames++] = UINT64_MAX - 0xfff; /* the BPF program */
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ARRAY_FOR_EACH (symbol, kernel.functions)
            if (strcmp(kernel.names.data + symbol->name, names[i]) == 0)
                record.kernel[record.kernel_frames++] = symbol->address + 1;
    kernel_symbols_free(&kernel);
    if (record.kernel_frames == 1) {
        print_message("/proc/kallsyms hides its addresses from this user\n");
        skip();
    }
    assert_string_equal(unwind("fread"),
                        "fread;" MISSING ";vfs_read_[k];schedule_[k];__schedule_[k]");
}

static size_t descriptors_at_start;

static int set_up(void **state)
{
    (void)state;
    descriptors_at_start = open_descriptors();
    symbolizer = native_symbolizer_new(NULL, false);
    symbols = symbols_new();
    sample = (struct native_stack){.pid = getpid(), .lineage = 1, .record = &record};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    native_symbolizer_free(symbolizer);
    symbols_release(symbols);
    return open_descriptors() != descriptors_at_start;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    stack_end = (uintptr_t)&argv[argc];
    const struct CMUnitTest tests[] = {
        TEST(agrees_with_backtrace_through_a_library),
        TEST(stops_at_the_vm_and_keeps_its_frame),
        TEST(passes_a_signal_frame),
        TEST(unwinds_from_any_instruction),
        TEST(a_short_copy_is_marked),
        TEST(a_garbled_stack_ends),
        TEST(finds_a_library_loaded_later),
        TEST(an_address_without_a_symbol_is_an_offset),
        TEST(names_generated_code_and_goes_no_further),
        TEST(a_process_that_has_gone_borrows_from_its_lineage),
        TEST(a_process_that_runs_another_program_lends_no_names),
        TEST(serves_the_next_profile),
        TEST(code_moved_out_of_its_file_keeps_its_names),
        TEST(kernel_names_end_where_their_owner_does),
        TEST(kernel_frames_go_on_top_without_our_tracing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
