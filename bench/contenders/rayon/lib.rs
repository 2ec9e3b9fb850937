//! Rayon's operations, for variants.c.

mod work;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread::{self, JoinHandle};
use work::*;

struct State {
    pool: ThreadPool,
    threads: Vec<JoinHandle<()>>,
}

static STATE: AtomicPtr<State> = AtomicPtr::new(std::ptr::null_mut());

fn pool() -> &'static ThreadPool {
    // The harness calls operations only between start and stop.
    unsafe { &(*STATE.load(Ordering::Acquire)).pool }
}

/// Keeps the threads' handles, as dropping a pool waits neither for its work nor for them.
#[no_mangle]
extern "C" fn rayon_start(count: usize) {
    let mut threads = Vec::new();
    let pool = ThreadPoolBuilder::new()
        .num_threads(count)
        .spawn_handler(|worker| {
            threads.push(thread::Builder::new().spawn(|| worker.run())?);
            Ok(())
        })
        .build()
        .expect("the pool is made");
    STATE.store(
        Box::into_raw(Box::new(State { pool, threads })),
        Ordering::Release,
    );
}

#[no_mangle]
extern "C" fn rayon_stop() {
    let State { pool, threads } = *unsafe { Box::from_raw(STATE.load(Ordering::Acquire)) };
    drop(pool);
    for worker in threads {
        worker.join().expect("the worker ends");
    }
}

#[no_mangle]
extern "C" fn rayon_enter(task: Task) {
    pool().install(move || task.call());
}

#[no_mangle]
extern "C" fn rayon_run(task: Task, count: usize) {
    (0..count).for_each(|_| rayon_enter(task));
}

#[no_mangle]
extern "C" fn rayon_submit(task: Task, count: usize) {
    let pool = pool();
    (0..count).for_each(|_| pool.spawn(move || task.call()));
}

fn submit_words<const WORDS: usize>(task: Task, count: usize) {
    let words = unsafe { *task.arg.cast::<[u64; WORDS]>() };
    let (pool, function) = (pool(), task.function);
    for _ in 0..count {
        pool.spawn(move || {
            function(words.as_ptr().cast());
        });
    }
}

#[no_mangle]
extern "C" fn rayon_submit_copy(task: Task, count: usize, bytes: usize) {
    match bytes {
        SMALL_COPY => submit_words::<{ SMALL_COPY / 8 }>(task, count),
        _ => submit_words::<{ LARGE_COPY / 8 }>(task, count),
    }
}

#[no_mangle]
extern "C" fn rayon_scope(task: Task, count: usize) {
    pool().in_place_scope(|scope| (0..count).for_each(|_| scope.spawn(move |_| task.call())));
}

/// `install` is the cheapest way to await one task: it allocates nothing.
#[no_mangle]
extern "C" fn rayon_burst(task: Task, count: usize) {
    match count {
        1 => rayon_enter(task),
        _ => rayon_scope(task, count),
    }
}

fn fib(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (first, other) = rayon::join(move || fib(n - 1), move || fib(n - 2));
    first + other
}

#[no_mangle]
extern "C" fn rayon_fib(n: u32) -> u64 {
    fib(n)
}

#[no_mangle]
extern "C" fn rayon_fib_scope(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let mut other = 0;
    let first = rayon::scope(|scope| {
        scope.spawn(|_| other = rayon_fib_scope(n - 2));
        rayon_fib_scope(n - 1)
    });
    first + other
}

fn queens(board: Board) -> u64 {
    if board.full() {
        return 1;
    }
    try_moves(board, board.moves())
}

/// A chain of joins, one a queen, which Rayon's manual prefers to a scope's allocations.
fn try_moves(board: Board, moves: u32) -> u64 {
    if moves == 0 {
        return 0;
    }
    let (rest, first) = rayon::join(
        move || try_moves(board, moves & (moves - 1)),
        move || queens(board.play(moves)),
    );
    rest + first
}

#[no_mangle]
extern "C" fn rayon_queens(board: Board) -> u64 {
    queens(board)
}

fn sum_tree(node: &Tree) -> u64 {
    match (node.left, node.right) {
        (Some(left), Some(right)) => {
            let sums = rayon::join(move || sum_tree(left), move || sum_tree(right));
            sums.0 + sums.1
        }
        _ => node.value,
    }
}

#[no_mangle]
extern "C" fn rayon_tree(root: &Tree) -> u64 {
    sum_tree(root)
}

#[no_mangle]
extern "C" fn rayon_sort(span: Span) {
    if span.count <= SORT_LEAF {
        return unsafe { sort_leaf(span) };
    }
    let (front, back) = span.halves();
    rayon::join(move || rayon_sort(front), move || rayon_sort(back));
    unsafe { sort_merge(span) }
}

/// Ranges of `tile` items.
fn tiles(count: usize, tile: usize) -> impl IndexedParallelIterator<Item = (usize, usize)> {
    (0..(count + tile - 1) / tile)
        .into_par_iter()
        .map(move |i| (i * tile, count.min((i + 1) * tile)))
}

/// `eager` splits down to single tiles, which an uneven loop needs.
#[no_mangle]
extern "C" fn rayon_loop(work: &Loop, tile: usize, eager: bool) {
    let most = if eager { 1 } else { usize::MAX };
    tiles(work.count, tile)
        .with_max_len(most)
        .for_each(|(begin, end)| {
            (work.body)(begin, end, work.arg);
        });
}

#[no_mangle]
extern "C" fn rayon_reduce(values: *const f64, count: usize, tile: usize) -> f64 {
    let values = unsafe { std::slice::from_raw_parts(values, count) };
    tiles(count, tile)
        .map(|(begin, end)| unsafe { sum_range(values.as_ptr(), begin, end) })
        .sum()
}
