//! Mirrors harness/work.h. Its inline functions are repeated, so that Rayon pays no call for them.

use std::ffi::c_void;
use std::os::raw::c_int;

const ALL_COLUMNS: u32 = (1 << 12) - 1;
pub const SORT_LEAF: usize = 64;
pub const SMALL_COPY: usize = 16;
pub const LARGE_COPY: usize = 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Task {
    pub function: extern "C" fn(*const c_void) -> c_int,
    pub arg: *const c_void,
}

impl Task {
    pub fn call(self) {
        (self.function)(self.arg);
    }
}

#[repr(C)]
pub struct Loop {
    pub count: usize,
    pub body: extern "C" fn(usize, usize, *const c_void) -> c_int,
    pub arg: *const c_void,
    grain: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Board {
    columns: u32,
    left: u32,
    right: u32,
}

impl Board {
    pub fn full(self) -> bool {
        self.columns == ALL_COLUMNS
    }

    pub fn moves(self) -> u32 {
        !(self.columns | self.left | self.right) & ALL_COLUMNS
    }

    pub fn play(self, moves: u32) -> Board {
        let bit = moves & moves.wrapping_neg();
        Board {
            columns: self.columns | bit,
            left: (self.left | bit) << 1,
            right: (self.right | bit) >> 1,
        }
    }
}

#[repr(C)]
pub struct Tree {
    pub left: Option<&'static Tree>,
    pub right: Option<&'static Tree>,
    pub value: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Span {
    keys: *mut u32,
    scratch: *mut u32,
    pub count: usize,
}

impl Span {
    pub fn halves(self) -> (Span, Span) {
        let half = self.count / 2;
        let back = Span {
            keys: self.keys.wrapping_add(half),
            scratch: self.scratch.wrapping_add(half),
            count: self.count - half,
        };
        (
            Span {
                count: half,
                ..self
            },
            back,
        )
    }
}

// The harness makes these for use on any thread.
unsafe impl Send for Task {}
unsafe impl Send for Span {}
unsafe impl Sync for Loop {}

extern "C" {
    pub fn sort_leaf(span: Span);
    pub fn sort_merge(span: Span);
    pub fn sum_range(values: *const f64, begin: usize, end: usize) -> f64;
}
