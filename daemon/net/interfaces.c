#include "daemon/net/interfaces.h"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "proto/wire/socket.h"

static const uint8_t *bytes_of(const union hf_address *address)
{
    return address->any.sa_family == AF_INET ? (const uint8_t *)&address->v4.sin_addr : address->v6.sin6_addr.s6_addr;
}

static bool is_in_subnet(const union hf_address *address, const char *subnet)
{
    size_t length = strcspn(subnet, "/");
    char *base_text = hf_format("%.*s", (int)length, subnet);
    union hf_address base;
    bool within = hf_address_parse(&base, base_text, 0) && base.any.sa_family == address->any.sa_family;
    free(base_text);
    unsigned long width = address->any.sa_family == AF_INET ? 32 : 128;
    unsigned long bits = subnet[length] ? strtoul(subnet + length + 1, NULL, 10) : width;
    for (unsigned long bit = 0; within && bit < HF_MIN(bits, width); bit++)
        within = !((bytes_of(address)[bit / 8] ^ bytes_of(&base)[bit / 8]) & 0x80 >> bit % 8);
    return within;
}

static bool is_chosen(const char *text, const struct ifaddrs *interfaces, const char *choice)
{
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        const union hf_address *address = (const void *)each->ifa_addr;
        if (!address || (each->ifa_addr->sa_family != AF_INET && each->ifa_addr->sa_family != AF_INET6))
            continue;
        char own[INET6_ADDRSTRLEN];
        hf_address_format(address, own);
        if (!strcmp(own, text) && (!fnmatch(choice, each->ifa_name, 0) || is_in_subnet(address, choice)))
            return true;
    }
    return false;
}

bool hf_interfaces_restrict(Hf__Member *self, char *const *choices, size_t count)
{
    struct ifaddrs *interfaces;
    if (!count || getifaddrs(&interfaces))
        return !count;
    size_t kept = 0;
    for (size_t i = 0; i < self->n_addresses; i++) {
        bool chosen = false;
        for (size_t k = 0; k < count; k++)
            chosen |= is_chosen(self->addresses[i], interfaces, choices[k]);
        if (chosen)
            self->addresses[kept++] = self->addresses[i];
        else
            free(self->addresses[i]);
    }
    freeifaddrs(interfaces);
    self->n_addresses = kept;
    return kept;
}
