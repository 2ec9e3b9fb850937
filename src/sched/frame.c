#include "sched/group.h"
#include "sched/jobs.h"
#include "sched/task.h"

/* Private jobs belong to the scope that was current when the deque last opened, so it must be
 * sealed whenever the scope changes. */
static void switch_scope(struct weft_thread *self, const struct weft_scope *scope) {
    if (self->station)
        weft_station_seal(self->station);
    self->scope = scope;
}

void weft_frame_enter(struct weft_frame *frame, weft_os_fp_mode current) {
    struct weft_thread *self = weft_self();
    frame->outer = self->scope;
    frame->outer_error = weft_last_error_take();
    frame->outer_fp_mode = current;
    if (WEFT_UNLIKELY(frame->outer_fp_mode != frame->scope.fp_mode))
        weft_os_fp_set(frame->scope.fp_mode);
    frame->outer_unjoined = self->unjoined;
    switch_scope(self, &frame->scope);
}

void weft_frame_leave(struct weft_frame *frame) {
    weft_frame_check_joined(frame);
    weft_last_error_restore(frame->outer_error);
    switch_scope(weft_self(), frame->outer);
    if (WEFT_UNLIKELY(frame->outer_fp_mode != frame->scope.fp_mode))
        weft_os_fp_set(frame->outer_fp_mode);
}

void weft_runner_enter(struct weft_runner *runner, struct weft_set *set, struct weft_level *level,
                       enum weft_runner_kind kind, weft_os_fp_mode current) {
    struct weft_thread *self = weft_self();
    runner->frame.scope =
        (struct weft_scope){.parent = self->scope, .pool = set->pool, .priority = level->index + 1};
    weft_runner_switch(runner, set);
    runner->level = level;
    runner->lane = kind == WEFT_RUNS ? weft_lane(self->station, level) : NULL;
    runner->kind = kind;
    runner->evicted = runner->further = 0;
    weft_frame_enter(&runner->frame, current);
}

const char *weft_scope_label(const struct weft_scope *scope) {
    if (scope->name)
        return scope->name;
    return scope->group ? scope->group->set.name : scope->pool->name;
}
