#include "target/examiner.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "proc/memory.h"
#include "proc/status.h"

#define MAX_WAITING 16384
/* For PHP that its loader is still at work on. */
#define MAX_ATTEMPTS 500
#define RETRY_US 500
#define MAX_SIGNATURES 65536

struct job {
    struct examination examination;
    int attempts;
    struct job *prev, *next;
};

struct examiner {
    struct php_finder *finder;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct job *waiting, *answered;
    struct intern_table signatures; /* of the processes whose places were found */
    size_t waiting_count;
    int answers_fd;
    bool started, working, stopping;
};

int examiner_new(const struct php_finder_options *options, struct examiner **created,
                 struct error *error)
{
    struct php_finder *finder;
    int result = php_finder_new(options, &finder, error);
    if (result < 0)
        return result;
    struct examiner *examiner = xcalloc(1, sizeof(*examiner));
    examiner->finder = finder;
    examiner_forget_places(examiner);
    pthread_mutex_init(&examiner->lock, NULL);
    pthread_cond_init(&examiner->work, NULL);
    examiner->answers_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    *created = examiner;
    return 0;
}

static void free_jobs(struct job *jobs)
{
    while (jobs) {
        struct job *next = jobs->next;
        free(jobs->examination.reason);
        places_free(&jobs->examination.places);
        free(jobs);
        jobs = next;
    }
}

void examiner_free(struct examiner *examiner)
{
    if (!examiner)
        return;
    pthread_mutex_lock(&examiner->lock);
    examiner->stopping = true;
    pthread_cond_signal(&examiner->work);
    pthread_mutex_unlock(&examiner->lock);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 2;
    /* A target's hung file system can hold the thread for ever. Then all that it uses stays. */
    if (examiner->started && pthread_timedjoin_np(examiner->thread, NULL, &limit) != 0)
        return;
    free_jobs(examiner->waiting);
    free_jobs(examiner->answered);
    close(examiner->answers_fd);
    intern_table_free(&examiner->signatures);
    php_finder_free(examiner->finder);
    free(examiner);
}

bool examiner_is_idle(struct examiner *examiner)
{
    pthread_mutex_lock(&examiner->lock);
    bool idle = !examiner->waiting && !examiner->working && !examiner->answered;
    pthread_mutex_unlock(&examiner->lock);
    return idle;
}

struct php_finder *examiner_finder(struct examiner *examiner)
{
    return examiner->finder;
}

void examiner_forget_places(struct examiner *examiner)
{
    intern_table_free(&examiner->signatures);
    examiner->signatures = intern_table_of_records(sizeof(uint64_t), sizeof(uint64_t));
}

static int find_places(struct examiner *examiner, struct examination *job)
{
    struct proc_maps maps;
    if (proc_maps_read(job->pid, &maps) < 0)
        return -ESRCH;
    uint64_t signature = places_signature(&job->php, &maps, job->lineage);
    pthread_mutex_lock(&examiner->lock);
    bool is_known = intern_find(&examiner->signatures, &signature, sizeof(signature));
    pthread_mutex_unlock(&examiner->lock);
    int result = is_known && !job->is_held
                     ? 0
                     : places_find(&job->php, &maps, job->rules, job->wishes, &job->places);
    proc_maps_free(&maps);
    struct proc_status status;
    if (proc_status_read(job->pid, &status) < 0 || status.start_stack != job->lineage) {
        places_free(&job->places);
        return -ESRCH;
    }
    pthread_mutex_lock(&examiner->lock);
    if (examiner->signatures.count == MAX_SIGNATURES)
        examiner_forget_places(examiner);
    if (result == 0)
        intern_record(&examiner->signatures, &signature);
    pthread_mutex_unlock(&examiner->lock);
    return result;
}

void examiner_run(struct examiner *examiner, struct examination *job)
{
    if (job->kind == EXAMINE_PLACES) {
        job->result = find_places(examiner, job);
        return;
    }
    if (job->kind == EXAMINE_TOUCH) {
        job->result = proc_read_memory(job->pid, job->address, &(char){0}, 1);
        return;
    }
    struct error error;
    job->result = php_find_in_process(examiner->finder, job->pid, &job->php, &error);
    const struct opcache *opcache = &job->php.opcache;
    if (job->result == 0 && opcache->end)
        proc_read_memory(job->pid, opcache->start_time, &job->opcache_started, sizeof(uint64_t));

    struct proc_status status;
    if (job->result != -EACCES &&
        (proc_status_read(job->pid, &status) < 0 || status.start_stack != job->lineage))
        job->result = -ESRCH;
    else if (job->result == 0)
        job->is_the_executable = job->php.runtime->is_executable &&
                                 status.start_code == job->php.bias + job->php.runtime->start_code;
    else if (job->result == -ENOTSUP || job->result == -EACCES)
        job->reason = xstrdup(error.text);
}

static struct job *pop(struct job **jobs)
{
    struct job *job = *jobs;
    if (job)
        DL_DELETE(*jobs, job);
    return job;
}

static void *work(void *context)
{
    struct examiner *examiner = context;
    pthread_mutex_lock(&examiner->lock);
    while (!examiner->stopping) {
        struct job *job = pop(&examiner->waiting);
        if (!job) {
            pthread_cond_wait(&examiner->work, &examiner->lock);
            continue;
        }
        bool alone = --examiner->waiting_count == 0;
        examiner->working = true;
        pthread_mutex_unlock(&examiner->lock);
        examiner_run(examiner, &job->examination);
        bool again = job->examination.result == -EAGAIN && ++job->attempts < MAX_ATTEMPTS;
        if (again && alone)
            usleep(RETRY_US);
        pthread_mutex_lock(&examiner->lock);
        examiner->working = false;
        if (again) {
            DL_APPEND(examiner->waiting, job);
            examiner->waiting_count++;
        } else if (job->examination.kind == EXAMINE_TOUCH) {
            free(job);
        } else {
            DL_APPEND(examiner->answered, job);
            eventfd_write(examiner->answers_fd, 1);
        }
    }
    pthread_mutex_unlock(&examiner->lock);
    return NULL;
}

bool examiner_submit(struct examiner *examiner, const struct examination *examination)
{
    if (!examiner->started)
        examiner->started = pthread_create(&examiner->thread, NULL, work, examiner) == 0;
    pthread_mutex_lock(&examiner->lock);
    bool has_room = examiner->waiting_count < MAX_WAITING;
    if (has_room) {
        struct job *job = xcalloc(1, sizeof(*job));
        job->examination = *examination;
        DL_APPEND(examiner->waiting, job);
        examiner->waiting_count++;
        pthread_cond_signal(&examiner->work);
    }
    pthread_mutex_unlock(&examiner->lock);
    return has_room;
}

int examiner_fd(const struct examiner *examiner)
{
    return examiner->answers_fd;
}

bool examiner_take(struct examiner *examiner, struct examination *examination)
{
    pthread_mutex_lock(&examiner->lock);
    struct job *job = pop(&examiner->answered);
    if (job)
        *examination = job->examination;
    else
        eventfd_read(examiner->answers_fd, &(eventfd_t){0});
    pthread_mutex_unlock(&examiner->lock);
    bool taken = job;
    free(job);
    return taken;
}
