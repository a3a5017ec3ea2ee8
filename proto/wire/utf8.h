/* Protobuf's strings must be UTF-8. protobuf-c lets any bytes through, which is how ranks get their arguments
 * unchanged, but other libraries reject the whole message. */
#pragma once

/* A copy, which the caller frees, with U+FFFD for each bad byte. */
char *hf_text_to_utf8(const char *text);

/* Returns NULL if every string in the message is valid UTF-8. Otherwise returns a copy in which they are repaired,
 * which the caller frees with hf_message_free. */
void *hf_message_to_utf8(const void *message);
