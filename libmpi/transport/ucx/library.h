/* Loads the UCX library on demand, and holds its function pointers and this process's one UCX worker. */
#pragma once

#include <ucp/api/ucp.h>

#include "proto/base/util.h"

/* clang-format off */
#define HF_UCX_FUNCTIONS(X) \
    X(ucp_init_version) X(ucp_worker_create) X(ucp_worker_get_address) X(ucp_worker_get_efd) X(ucp_worker_arm) \
    X(ucp_worker_progress) X(ucp_worker_set_am_recv_handler) X(ucp_ep_create) X(ucp_ep_flush_nbx) X(ucp_ep_close_nbx) \
    X(ucp_am_send_nbx) X(ucp_am_data_release) X(ucp_request_check_status) X(ucp_request_free) X(ucs_status_string)
/* clang-format on */

struct hf_ucx {
#define HF_UCX_POINTER(name) __typeof__(name) *(name);
    HF_UCX_FUNCTIONS(HF_UCX_POINTER)
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t address_bytes;
    int wakeup_fd;
};

extern struct hf_ucx hf_ucx __attribute__((visibility("hidden")));

bool hf_has_rdma_device(void);

/* Loads UCX, creates the worker, and fills in `hf_ucx`. */
int hf_ucx_load(void);
