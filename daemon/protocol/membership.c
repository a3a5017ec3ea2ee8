#include "daemon/protocol/membership.h"

#include <stdlib.h>

struct hf_membership {
    struct hf_cluster *cluster;
    struct hf_view *view;
};

struct hf_membership *hf_membership_new(struct hf_cluster *cluster)
{
    return hf_duplicate(&(struct hf_membership){cluster, NULL}, sizeof(struct hf_membership));
}
void hf_membership_free(struct hf_membership *membership)
{
    hf_view_release(membership->view);
    free(membership);
}
void hf_membership_found(struct hf_membership *membership, struct hf_view *view)
{
    membership->view = hf_view_retain(view);
}
void hf_membership_time_passed(HF_UNUSED struct hf_membership *membership, HF_UNUSED uint64_t before_ms)
{
}
void hf_membership_tick(HF_UNUSED struct hf_membership *membership)
{
}
void hf_membership_refused(HF_UNUSED struct hf_membership *membership, HF_UNUSED uint64_t node)
{
}
bool hf_membership_receive(struct hf_membership *membership, uint64_t from, HF_UNUSED const Hf__Packet *packet)
{
    return hf_view_has(membership->view, from);
}
void hf_membership_transmit(struct hf_membership *membership, uint64_t to, Hf__Packet *packet, bool repeat)
{
    membership->cluster->actions->transmit(membership->cluster->context, to, packet, repeat);
}
void hf_membership_awaiting(HF_UNUSED struct hf_membership *membership, HF_UNUSED uint64_t node,
                            HF_UNUSED uint64_t since_ms)
{
}
enum hf_standing hf_membership_settle(struct hf_membership *membership, const char **reason)
{
    *reason = "";
    return membership->view ? HF_RUNNING : HF_FORMING;
}
struct hf_view *hf_membership_view(const struct hf_membership *membership)
{
    return membership->view;
}
const char *hf_cluster_verdict_on(HF_UNUSED const struct hf_cluster *cluster, HF_UNUSED uint64_t id)
{
    return "its daemon died";
}
