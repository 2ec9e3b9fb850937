/* Weft runs work on threads. This header includes the whole core.
 *
 * Conventions of every call:
 * - A call that can fail returns int: 0, a WEFT_E* code, or a task's own failure code.
 *   weft_last_error() then has the details.
 * - A NULL config or a zero field means the default. Strings in a config are copied.
 * - A NULL pool means the calling task's pool, else the process's default pool.
 * - Any thread may make any call, unless its comment says otherwise.
 * - Destroy accepts NULL and always consumes the handle: once it has begun, only the object's
 *   own tasks may use it, and no other thread may still be waiting on it.
 * - Config and statistics structs can grow. The calls that take them are inline wrappers that
 *   pass the struct's size to an exported `_sized` function, which bindings call directly. */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/allocator.h>
#include <weft/backpressure.h>
#include <weft/blocking.h>
#include <weft/cancel.h>
#include <weft/completion.h>
#include <weft/dag.h>
#include <weft/dag_inspect.h>
#include <weft/duration.h>
#include <weft/error.h>
#include <weft/fork.h>
#include <weft/future.h>
#include <weft/group.h>
#include <weft/histogram.h>
#include <weft/interrupt.h>
#include <weft/log.h>
#include <weft/loop.h>
#include <weft/map.h>
#include <weft/metrics.h>
#include <weft/pool.h>
#include <weft/priority.h>
#include <weft/process.h>
#include <weft/stream.h>
#include <weft/task.h>
#include <weft/timer.h>
#include <weft/token.h>

#endif
