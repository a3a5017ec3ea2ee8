/* A deep copy of a message in one allocation, which the caller frees. Encoding and decoding each packet instead would
 * take most of the simulator's time. */
#pragma once

void *clone_message(const void *message);
