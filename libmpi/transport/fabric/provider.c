#include "libmpi/transport/fabric/provider.h"

#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/base/state.h"
#include "proto/wire/socket.h"

void hf_defaults_apply(struct hf_default *defaults, size_t count, bool applies)
{
    for (struct hf_default *each = defaults; each < defaults + count; each++) {
        if (applies)
            each->is_added = !getenv(each->name) && !setenv(each->name, each->value, 0);
        else if (each->is_added)
            unsetenv(each->name);
    }
}

char *hf_listening_interface(const char *otherwise)
{
    struct ifaddrs *all = NULL;
    const char *name = otherwise;
    getifaddrs(&all);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        char text[INET6_ADDRSTRLEN] = "";
        if (each->ifa_addr && (each->ifa_addr->sa_family == AF_INET || each->ifa_addr->sa_family == AF_INET6))
            hf_address_format((const union hf_address *)each->ifa_addr, text);
        if (!strcmp(text, hf_state.welcome->listen_address))
            name = each->ifa_name;
    }
    char *copy = hf_format("%s", name);
    freeifaddrs(all);
    return copy;
}
