#include "daemon/net/identity.h"

#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/wire/message.h"
#include "proto/wire/socket.h"

/* Returns a hash of the kernel's boot id. If that cannot be read, returns a random id, so that no other daemon seems to
 * be on this machine. */
static uint64_t machine_id(void)
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return hf_random_id();
    char line[64];
    uint64_t id = fgets(line, sizeof line, file) ? hf_hash_text(0, line) : hf_random_id();
    fclose(file);
    return id;
}

static void add_addresses(Hf__Member *member)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces))
        return;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        const union hf_address *address = (const void *)each->ifa_addr;
        if (!address || !(each->ifa_flags & IFF_UP) || each->ifa_flags & IFF_LOOPBACK)
            continue;
        sa_family_t family = each->ifa_addr->sa_family;
        if (family == AF_INET || (family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))) {
            char text[INET6_ADDRSTRLEN];
            hf_address_format(address, text);
            *HF_APPEND(member->addresses, member->n_addresses) = hf_format("%s", text);
        }
    }
    freeifaddrs(interfaces);
}

Hf__Member *hf_identity_new(const char *name, bool with_addresses)
{
    char host[HOST_NAME_MAX + 1] = "localhost";
    gethostname(host, sizeof host - 1);
    Hf__Member *member =
        hf_duplicate(HF_MESSAGE(Member, member, .id = hf_random_id(), .machine = machine_id()), sizeof *member);
    member->name = hf_format("%s", *name ? name : host);
    hf_make_printable(member->name);
    struct stat namespace;
    member->network = member->machine + (stat("/proc/self/ns/net", &namespace) ? 0 : namespace.st_ino);
    if (with_addresses)
        add_addresses(member);
    return member;
}
