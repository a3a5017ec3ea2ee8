/* Repairs strings that are not valid UTF-8, for clients that use another protobuf library: those reject a whole message
 * for one bad string. protobuf-c accepts any bytes, so a program's arguments can reach its ranks unrepaired. */
#pragma once

/* Returns a copy of `text` with U+FFFD in place of each invalid byte. The caller frees it. */
char *hf_text_to_utf8(const char *text);

/* Returns NULL if every string in the message is valid UTF-8. Otherwise returns a copy in which they are repaired,
 * which the caller frees with hf_message_free. */
void *hf_message_to_utf8(const void *message);
