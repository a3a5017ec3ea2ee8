#include "launcher/holdfast/job_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/holdfast/json.h"

static FILE *open_log(uint64_t job)
{
    char path[48];
    snprintf(path, sizeof path, "holdfast-%" PRIx64 ".log", job);
    return fopen(path, "re");
}

bool hf_job_log_exists(uint64_t job)
{
    FILE *log = open_log(job);
    return log && !fclose(log);
}

static void print_log(FILE *log, uint64_t job)
{
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; log && (length = getline(&line, &capacity, log)) > 0;) {
        if (hf_has_option(HF_OPTION_JSON)) {
            fputs("{\"rank\": null, \"process\": null, \"stream\": null, \"time_ms\": null, \"text\": ", stdout);
            hf_json_bytes(line, (size_t)length);
            puts("}");
        } else {
            fwrite(line, 1, (size_t)length, stdout);
        }
    }
    if (!log || ferror(log))
        hf_die("cannot read the output file of job %" PRIx64 ": %m", job);
    free(line);
    fclose(log);
}

void hf_job_log_print(uint64_t job)
{
    print_log(open_log(job), job);
}

bool hf_job_log_print_whole(const Hf__JobInfo *job)
{
    char id[20];
    snprintf(id, sizeof id, "%" PRIx64, job->id);
    /* Use the file only if its path contains this job's id. If the path lacks the id, a later job may have overwritten
     * the file. */
    FILE *log = job->output_only_in_file && strstr(job->output_file, id) ? fopen(job->output_file, "re") : NULL;
    if (!log)
        return false;
    hf_warn("the daemons keep only a part of the output; this is %s", job->output_file);
    print_log(log, job->id);
    return true;
}

uint32_t hf_job_log_status(uint64_t job)
{
    FILE *log = open_log(job);
    char tail[4096];
    if (log && fseek(log, -(long)sizeof tail + 1, SEEK_END))
        rewind(log);
    size_t size = log ? fread(tail, 1, sizeof tail - 1, log) : 0;
    tail[size] = '\0';
    for (size_t at = size; at--;) {
        uint32_t status;
        if (sscanf(tail + at, "holdfast: the job ended with exit status %" SCNu32, &status) == 1)
            return status;
    }
    hf_die("the daemons of job %" PRIx64 " are gone, and have left no status in this directory", job);
}
