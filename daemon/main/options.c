#include "daemon/main/options.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/cluster/nodes.h"
#include "daemon/main/config_file.h"
#include "proto/base/text.h"
#include "proto/cli/option_table.h"
#include "proto/cli/ranges.h"
#include "proto/cli/system.h"
#include "proto/cli/usage.h"
#include "proto/layout/control_block.h"
#include "proto/loop/machine.h"
#include "proto/wire/version.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define NAME_RULE "up to 253 letters, digits, dots, dashes and underscores"

enum {
    DEFAULT_PORT = 7477,
    NAME_LIMIT = 253,
    SEED_LIMIT = 1024,
    HELP_COLUMN = 25,
};

static const char *const log_levels[] = {
    [HF_LOG_ERROR] = "error", [HF_LOG_WARNING] = "warning", [HF_LOG_INFO] = "info", [HF_LOG_DEBUG] = "debug"};

static struct hf_daemon_options *options;
static bool shows_config;
static char *base_directory; /* relative paths are resolved against it */

static bool parse_number(const char *text, const char *ends, unsigned long limit, unsigned long *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtoul(text, NULL, 10);
    return digits && *number <= limit && (*ends ? text[digits] && strchr(ends, text[digits]) : !text[digits]);
}

static bool is_name(const char *text)
{
    return *text && *text != '-' && !text[strspn(text, NAME_CHARACTERS)] && strlen(text) <= NAME_LIMIT;
}

static void replace(char **field, char *text)
{
    free(*field);
    *field = text;
}

static bool parse_endpoint(const char *text, struct hf_endpoint *endpoint)
{
    union hf_address address;
    bool bracketed = *text == '[';
    size_t length = hf_address_parse(&address, text, 0) ? strlen(text) : strcspn(text, bracketed ? "]" : ":");
    if (bracketed && !text[length])
        return false;
    const char *rest = text + length + bracketed;
    unsigned long port = DEFAULT_PORT;
    bool good = !*rest || (*rest == ':' && parse_number(rest + 1, "", UINT16_MAX, &port) && port);
    replace(&endpoint->host, hf_format("%.*s", (int)(length - bracketed), text + bracketed));
    endpoint->port = (uint16_t)port;
    bool looks_numeric = !endpoint->host[strspn(endpoint->host, "0123456789.")];
    return good && (!*endpoint->host || hf_address_parse(&address, endpoint->host, 0) ||
                    (is_name(endpoint->host) && !looks_numeric));
}

/* Each setter returns NULL on success, or else a description of the valid values, for the error message. */
static const char *set_name(const char *value)
{
    replace(&options->name, hf_format("%s", value));
    return is_name(value) ? NULL : NAME_RULE;
}

static const char *set_listen(const char *value)
{
    return parse_endpoint(value, &options->listen) ? NULL : "ADDR:PORT, such as 10.0.0.1:7477, [::]:7477 or :7477";
}

/* `data` points to whether all seeds so far are good. */
static void add_seed(void *data, const char *word)
{
    bool *good = data;
    const char *bracket = strchr(word, '[');
    if (!(*good &= options->seed_count < SEED_LIMIT))
        return;
    /* A bracket at the start encloses an IPv6 address. */
    if (bracket && bracket != word) {
        const char *problem = hf_expand_range(word, add_seed, good);
        *good &= !problem;
        return;
    }
    struct hf_endpoint *seed = HF_APPEND(options->seeds, options->seed_count);
    seed->host = NULL;
    *good = parse_endpoint(word, seed) && *seed->host;
}

static const char *add_seeds(const char *value)
{
    bool good = true;
    for (size_t length; *value; value += HF_MAX(length, 1)) {
        char *word = hf_format("%.*s", (int)(length = hf_span_outside_brackets(value, ",; \t")), value);
        if (length)
            add_seed(&good, word);
        free(word);
    }
    return good && options->seed_count ? NULL : "a list of up to 1024 of ADDR:PORT, such as a:7477,b:7477 or n[1-5]";
}

static const char *set_path(char **field, const char *value)
{
    replace(field, *value == '/' ? hf_format("%s", value) : hf_format("%s/%s", base_directory, value));
    return NULL;
}

static const char *set_key(const char *value)
{
    return set_path(&options->key_path, value);
}

static const char *set_socket(const char *value)
{
    set_path(&options->socket_path, value);
    return strlen(options->socket_path) < sizeof(((struct sockaddr_un *)0)->sun_path)
               ? NULL
               : "a path of at most 107 bytes from the root";
}

static const char *set_state_directory(const char *value)
{
    return set_path(&options->state_directory, value);
}

static const char *set_checkpoint_cache(const char *value)
{
    return set_path(&options->checkpoint_cache, value);
}

static const char *set_rack(const char *value)
{
    replace(&options->rack, hf_format("%s", value));
    return is_name(value) ? NULL : NAME_RULE;
}

static const char *set_slots(const char *value)
{
    unsigned long slots;
    bool good = parse_number(value, "", HF_MAILBOX_LIMIT, &slots);
    static char wanted[32];
    snprintf(wanted, sizeof wanted, "a number from 0 to %d", HF_MAILBOX_LIMIT);
    options->slots = (uint32_t)slots;
    return good ? NULL : wanted;
}

static const char *set_ports(const char *value)
{
    unsigned long first, last = 0;
    bool good = parse_number(value, "-:", UINT16_MAX, &first) &&
                parse_number(value + strcspn(value, "-:") + 1, "", UINT16_MAX, &last) && first && first <= last;
    options->ports = (struct hf_ports){(uint16_t)first, (uint16_t)last};
    return good ? NULL : "a range such as 7500-7999";
}

static const char *set_node_timeout(const char *value)
{
    options->node_timeout_given = true;
    return hf_duration_parse(value, HF_SHORTEST_NODE_TIMEOUT_MS, &options->cluster.node_timeout_ms)
               ? NULL
               : "a time from 0.1 s to a year, such as 3, 0.5s or 200ms";
}

static const char *set_pause_limit(const char *value)
{
    return hf_duration_parse(value, 0, &options->cluster.pause_limit_ms) ? NULL
                                                                         : "a time of up to a year, such as 600 or 10m";
}

static const char *set_log_level(const char *value)
{
    for (size_t level = 0; level < HF_COUNT_OF(log_levels); level++) {
        if (!strcasecmp(value, log_levels[level])) {
            options->log_level = (enum hf_log_level)level;
            return NULL;
        }
    }
    return "error, warning, info or debug";
}

static const char *set_health_check(const char *value)
{
    replace(&options->health_check, hf_format("%s", value));
    return NULL;
}

static const char *set_health_interval(const char *value)
{
    return hf_duration_parse(value, HF_SHORTEST_NODE_TIMEOUT_MS, &options->health_interval_ms)
               ? NULL
               : "a time from 0.1 s to a year, such as 60 or 5m";
}

static const char *set_quarantine(const char *value)
{
    unsigned long losses = 0;
    int time_at = 0;
    (void)!sscanf(value, "%*[0-9] %*1[iI]%*1[nN] %n", &time_at);
    bool good =
        !strcasecmp(value, "never") || (time_at && parse_number(value, " \t", HF_REMEMBERED_LOSSES, &losses) &&
                                        losses && hf_duration_parse(value + time_at, 1, &options->quarantine_ms));
    options->quarantine_losses = (uint32_t)losses;
    return good ? NULL : "never, or a count from 1 to 100 and a time, such as '3 in 10m'";
}

static const char *set_oversubscribe(const char *value)
{
    options->queue_rules.forbids_oversubscription = !strcasecmp(value, "root");
    return options->queue_rules.forbids_oversubscription || !strcasecmp(value, "all") ? NULL : "root or all";
}

static const char *set_slots_per_user(const char *value)
{
    unsigned long slots;
    bool good = parse_number(value, "", UINT32_MAX, &slots);
    options->queue_rules.slots_per_user = (uint32_t)slots;
    return good ? NULL : "a number, which is 0 for no limit";
}

static const char *set_config(const char *value)
{
    options->config_path = value;
    return NULL;
}

static const char *set_force(HF_UNUSED const char *value)
{
    options->force = true;
    return NULL;
}

static const char *set_show_config(HF_UNUSED const char *value)
{
    shows_config = true;
    return NULL;
}

static const char *show_help(const char *value);

static const char *show_version(HF_UNUSED const char *value)
{
    exit(printf("holdfastd (Holdfast) %s\n", HF_VERSION) < 0);
}

static struct setting {
    struct hf_option_spec spec;
    const char *(*set)(const char *value);
    bool not_in_file;              /* only the command line may have it */
    bool on_command_line, in_file; /* where it was found */
} settings[] = {
    {{"--name", "N", "This node's name (default: the host's)"}, .set = set_name},
    {{"--listen", "ADDR:PORT", "For the other daemons (default: every address, port 7477)"}, .set = set_listen},
    {{"--join", "ADDR:PORT,...", "Daemons of the cluster. Without it, a new cluster is founded"}, .set = add_seeds},
    {{"--key", "FILE", "From 'holdfast keygen' (default: " HF_SYSTEM_KEY ")"}, .set = set_key},
    {{"--socket", "PATH", "The control socket (default: " HF_SYSTEM_SOCKET ")"}, .set = set_socket},
    {{"--slots", "N", "How many ranks this node takes (default: its processors)"}, .set = set_slots},
    {{"--state-dir", "DIR", "Made if need be (default: /var/lib/holdfast)"}, .set = set_state_directory},
    {{"--rack", "NAME", "Copies of checkpoints go to other racks"}, .set = set_rack},
    {{"--checkpoint-cache", "DIR", "For checkpoints that do not fit in memory (default: /var/tmp)"},
     .set = set_checkpoint_cache},
    {{"--node-timeout", "S", "Silence after which a node is failed (default: 3)"}, .set = set_node_timeout},
    {{"--pause-limit", "S", "How long a cut-off side waits (default: 600)"}, .set = set_pause_limit},
    {{"--ports", "FIRST-LAST", "For ranks and checkpoint copies (default: any)"}, .set = set_ports},
    {{"--health-check", "COMMAND", "Drains this node for as long as the command fails"}, .set = set_health_check},
    {{"--health-interval", "S", "The pause between health checks (default: 60)"}, .set = set_health_interval},
    {{"--quarantine", "RULE", "Drains a node that is lost this often: '5 in 10m' (default), or never"},
     .set = set_quarantine},
    {{"--oversubscribe", "root|all", "Who may use mpiexec's --oversubscribe (default: all)"}, .set = set_oversubscribe},
    {{"--max-slots-per-user", "N", "The most slots that a user's jobs may have (default: no limit)"},
     .set = set_slots_per_user},
    {{"--log-level", "LEVEL", "error, warning, info or debug (default: info)"}, .set = set_log_level},
    {{"--config", "FILE",
      "Takes those settings from lines such as 'slots = 16'\n"
      "                         (default: " HF_SYSTEM_CONFIG ", if it exists)"},
     set_config,
     .not_in_file = true},
    {{"--force", NULL, "Forms the cluster although most of its members are missing"}, set_force, .not_in_file = true},
    {{"--show-config", NULL, "Prints the settings, and exits"}, set_show_config, .not_in_file = true},
    {{"--help -h", NULL, NULL}, show_help, .not_in_file = true},
    {{"--version", NULL, NULL}, show_version, .not_in_file = true},
    {.spec.names = NULL},
};

static const struct hf_option_table table = {settings, sizeof *settings, .values_lack_dashes = true};

/* Finds a setting by its name in the config file, which is the option's name without the leading "--". */
static struct setting *setting_named(const char *name)
{
    for (struct setting *setting = settings; setting->spec.names; setting++)
        if (!setting->not_in_file && !strcmp(setting->spec.names + strlen("--"), name))
            return setting;
    return NULL;
}

static void apply(const struct setting *setting, const char *name, const char *value)
{
    if (value && !*value)
        hf_usage_error("%s needs a value", name);
    const char *wanted = setting->set(value);
    if (wanted)
        hf_usage_error("%s must be %s, not '%.300s'", name, wanted, value);
}

static void take_from_file(const char *name, const char *value)
{
    struct setting *setting = setting_named(name);
    if (!strcmp(name, "force"))
        hf_usage_error("force is for one start only, so give it on the command line");
    if (!setting)
        hf_usage_error("there is no setting '%.100s'; see holdfastd --help", name);
    if (setting->in_file && setting->set != add_seeds)
        hf_usage_error("%s is set twice", name);
    setting->in_file = true;
    if (!setting->on_command_line)
        apply(setting, name, value);
}

static const char *show_help(HF_UNUSED const char *value)
{
    printf("usage: holdfastd [OPTION]...\n"
           "Runs one node of a standing cluster, in the foreground, and logs to standard error.\n\n");
    for (const struct setting *setting = settings; setting->spec.names; setting++)
        hf_option_print_help(&table, &setting->spec, HELP_COLUMN);
    printf("  --help, --version\n\n"
           "Examples:\n"
           "  holdfastd --key cluster.key --join a,b,c      on every node, a, b and c among them\n"
           "  holdfastd --show-config                       checks the installed config file\n");
    exit(0);
}

static void show_endpoint(const char *name, struct hf_endpoint endpoint)
{
    printf(strchr(endpoint.host, ':') ? "%s = [%s]:%u\n" : "%s = %s:%u\n", name, endpoint.host, endpoint.port);
}

static _Noreturn void show_config(void)
{
    printf("name = %s\n", options->name);
    show_endpoint("listen", options->listen);
    for (size_t i = 0; i < options->seed_count; i++)
        show_endpoint("join", options->seeds[i]);
    printf("key = \"%s\"\nsocket = \"%s\"\nslots = %u\nstate-dir = \"%s\"\n", options->key_path, options->socket_path,
           options->slots, options->state_directory);
    /* Print node-timeout commented out unless the user set it. This output may be used as a config file, and setting a
     * timeout, even to the default, makes the daemon always evict silent nodes instead of waiting for them. */
    printf("%snode-timeout = %.12g\npause-limit = %.12g\n", options->node_timeout_given ? "" : "# ",
           (double)options->cluster.node_timeout_ms / 1000, (double)options->cluster.pause_limit_ms / 1000);
    printf("log-level = %s\n", log_levels[options->log_level]);
    printf("oversubscribe = %s\nmax-slots-per-user = %u\n",
           options->queue_rules.forbids_oversubscription ? "root" : "all", options->queue_rules.slots_per_user);
    printf(options->quarantine_losses ? "quarantine = %u in %.12g\n" : "quarantine = never\n",
           options->quarantine_losses, (double)options->quarantine_ms / 1000);
    if (options->health_check)
        printf("health-check = \"%s\"\nhealth-interval = %.12g\n", options->health_check,
               (double)options->health_interval_ms / 1000);
    if (options->rack)
        printf("rack = %s\n", options->rack);
    if (options->checkpoint_cache)
        printf("checkpoint-cache = \"%s\"\n", options->checkpoint_cache);
    if (options->ports.first)
        printf("ports = %u-%u\n", options->ports.first, options->ports.last);
    exit(0);
}

/* Applies the command-line option at `word`, and returns the position of the next option. */
static char **take_option(char **word)
{
    struct hf_parsed_option given;
    char **next = hf_option_parse(&table, word, &given);
    struct setting *setting = (struct setting *)given.row;
    if (!setting)
        hf_usage_error("there is no option '%.100s'; see holdfastd --help", *word);
    setting->on_command_line = true;
    apply(setting, given.name, given.value);
    return next;
}

static void set_defaults(void)
{
    char host[HOST_NAME_MAX + 1] = "localhost";
    gethostname(host, sizeof host - 1);
    set_name(host);
    set_listen("::");
    set_key(HF_SYSTEM_KEY);
    set_socket(HF_SYSTEM_SOCKET);
    set_state_directory("/var/lib/holdfast");
    set_health_interval("60");
    set_quarantine("5 in 10m");
    options->log_level = HF_LOG_INFO;
    options->slots = HF_MIN(hf_processor_count(), HF_MAILBOX_LIMIT);
    options->cluster = (struct hf_cluster_settings){HF_DEFAULT_NODE_TIMEOUT_MS, HF_DEFAULT_PAUSE_LIMIT_MS};
}

void hf_daemon_options_read(struct hf_daemon_options *given, char **argv)
{
    options = given;
    hf_usage_command("holdfastd", NULL);
    char directory[PATH_MAX];
    base_directory = hf_format("%s", getcwd(directory, sizeof directory) ? directory : ".");
    set_defaults();
    for (char **word = argv + 1; *word;)
        word = take_option(word);
    /* Skip the default config file only if it does not exist. Ignoring an unreadable one would lose its `join` setting,
     * and the daemon would found a cluster of its own. */
    if (!options->config_path && (!lstat(HF_SYSTEM_CONFIG, &(struct stat){0}) || errno != ENOENT))
        options->config_path = HF_SYSTEM_CONFIG;
    if (options->config_path) {
        char *path = NULL;
        set_path(&path, options->config_path);
        replace(&base_directory, hf_format("%s", dirname(path)));
        free(path);
        hf_config_file_read(options->config_path, take_from_file);
    }
    if (shows_config)
        show_config();
}
