/* Repairs strings that are not valid UTF-8. Protobuf requires UTF-8, and other protobuf libraries reject a whole
 * message for one bad string. protobuf-c lets any bytes through, which is how ranks get their arguments unchanged. */
#pragma once

/* Returns a copy of `text` with U+FFFD in place of each invalid byte. The caller frees it. */
char *hf_text_to_utf8(const char *text);

/* Returns NULL if every string in the message is valid UTF-8. Otherwise returns a copy in which they are repaired,
 * which the caller frees with hf_message_free. */
void *hf_message_to_utf8(const void *message);
