#include "queue/batch.h"

#include "base/arguments.h"

void weft_batch_fill(struct weft_batch *batch, const struct weft_claim *claim, unsigned kept) {
    weft_lock(&batch->lock);
    memcpy(&batch->claim, claim,
           offsetof(struct weft_claim, entries) + claim->count * sizeof *claim->entries);
    weft_store(&batch->left, (int)(claim->count - kept), SEQ_CST); /* for weft_batch_has_tasks */
    weft_unlock(&batch->lock);
}

bool weft_batch_steal(struct weft_batch *batch, const struct weft_set *set, unsigned most,
                      struct weft_claim *claim) {
    if (!weft_batch_has_tasks(batch))
        return false;
    weft_lock(&batch->lock);
    int left = !set || set == batch->claim.set ? weft_load(&batch->left, RELAXED) : 0;
    int share = 0;
    do {
        share = WEFT_MIN((left + 1) / 2, (int)most);
    } while (left > 0 && !weft_cas(&batch->left, &left, left - share, RELEASE));
    if (left > 0) {
        claim->set = batch->claim.set;
        claim->level = batch->claim.level;
        claim->count = (unsigned)share;
        memcpy(claim->entries, &batch->claim.entries[(int)batch->claim.count - left],
               claim->count * sizeof *claim->entries);
    }
    weft_unlock(&batch->lock);
    return left > 0;
}
