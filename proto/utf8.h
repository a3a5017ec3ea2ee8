/* Protobuf's strings must be UTF-8. protobuf-c lets any bytes through, which is how ranks get their arguments
 * unchanged, but other libraries reject the whole message. */
#pragma once

/* NULL if every string in the message is UTF-8. Otherwise a copy, for hf_message_free, with U+FFFD for each bad byte.
 */
void *hf_message_to_utf8(const void *message);
