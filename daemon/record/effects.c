#include "daemon/record/effects.h"

#include <stdlib.h>

#include "proto/wire/message.h"

void hf_effects_add(struct hf_effects *effects, struct hf_effect effect)
{
    effect.message = effect.message ? hf_message_copy(effect.message) : NULL;
    *HF_APPEND(effects->all, effects->count) = effect;
}

bool hf_effects_take(struct hf_effects *effects, struct hf_effect *effect)
{
    if (effects->taken < effects->count) {
        *effect = effects->all[effects->taken++];
        return true;
    }
    free(effects->all);
    *effects = (struct hf_effects){.wants_debug_log = effects->wants_debug_log};
    return false;
}
