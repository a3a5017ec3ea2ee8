#pragma once

/* Sends this rank's profile to mpiexec, if that has asked for one. */
void hf_daemon_send_profile(void);
