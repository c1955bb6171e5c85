//! Finds races: two accesses to one element, at least one a write, that nothing orders.
//!
//! A *fork* is one run of a parallel loop, or of a GPU block from one barrier to the next. Each of
//! its iterations or threads is a *task*. A watched element remembers the tasks that touched it,
//! and an earlier task is unordered with the running one if both descend from a fork that has not
//! ended, by different children. So the order in which the interpreter runs tasks does not matter.

use std::cell::RefCell;
use std::rc::Rc;

use tilewright_ir::{Diagnostic, Ir, Op};

use crate::view::View;

/// A task by its position in [`State::tasks`]. Zero is the program outside every fork.
pub(crate) type Task = u32;

/// What the tasks of a fork are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Workers {
    Iterations,
    Blocks,
    Threads,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write of what the element holds already.
    Rewrite,
}

struct Fork {
    op: Op,
    workers: Workers,
    parent: Task,
    /// The child that is running, or within which something is. None once the fork has ended.
    running: Option<Task>,
}

#[derive(Clone, Copy)]
struct Touch {
    task: Task,
    op: Op,
}

/// Two readers are enough: a writer is unordered with one of any two that are unordered.
#[derive(Clone, Copy, Default)]
struct History {
    writer: Option<Touch>,
    readers: [Option<Touch>; 2],
}

#[derive(Default)]
struct State {
    forks: Vec<Fork>,
    /// The fork of each task but the first, and its coordinates there.
    tasks: Vec<(usize, Vec<i64>)>,
    running: Task,
    op: Option<Op>,
    is_atomic: bool,
    race: Option<Race>,
}

struct Race {
    fork: usize,
    element: Vec<usize>,
    shape: Vec<usize>,
    /// The earlier access and then the later, each by a child of the fork.
    accesses: [(Touch, Access); 2],
}

#[derive(Clone, Default)]
pub(crate) struct Tracker(Rc<RefCell<State>>);

/// The histories of the elements of one storage.
pub(crate) struct Shadow {
    tracker: Tracker,
    shape: Vec<usize>,
    element_bytes: usize,
    histories: RefCell<Vec<History>>,
}

impl State {
    /// The open fork in which `earlier` is beside the running task, and its child on that side.
    fn unordered(&self, mut earlier: Task) -> Option<(usize, Task)> {
        while earlier != 0 && earlier != self.running {
            let fork = self.tasks[earlier as usize - 1].0;
            match self.forks[fork].running {
                Some(child) => return (child != earlier).then_some((fork, earlier)),
                None => earlier = self.forks[fork].parent,
            }
        }
        None
    }
}

impl Tracker {
    /// Opens a fork within the running task.
    pub fn fork(&self, op: Op, workers: Workers) -> usize {
        let state = &mut *self.0.borrow_mut();
        state.forks.push(Fork { op, workers, parent: state.running, running: None });
        state.forks.len() - 1
    }

    pub fn spawn(&self, fork: usize, coordinates: &[i64]) -> Task {
        let tasks = &mut self.0.borrow_mut().tasks;
        tasks.push((fork, coordinates.to_vec()));
        tasks.len() as Task
    }

    /// Starts a task of the innermost open fork, or goes on with it.
    pub fn resume(&self, task: Task) {
        let state = &mut *self.0.borrow_mut();
        let fork = state.tasks[task as usize - 1].0;
        (state.forks[fork].running, state.running) = (Some(task), task);
    }

    /// Ends a fork, which orders all that it did before all that follows.
    pub fn join(&self, fork: usize) {
        let state = &mut *self.0.borrow_mut();
        (state.forks[fork].running, state.running) = (None, state.forks[fork].parent);
    }

    /// Names the op that the next accesses belong to, and gives the one before.
    pub fn enter(&self, op: Option<Op>) -> Option<Op> {
        std::mem::replace(&mut self.0.borrow_mut().op, op)
    }

    /// Atomic updates conflict with writes but not with each other, as reads do.
    pub fn set_atomic(&self, is_atomic: bool) {
        self.0.borrow_mut().is_atomic = is_atomic;
    }

    /// Tracks the storage of `view` from now on.
    pub fn watch(&self, view: &View) {
        view.storage.shadow.get_or_init(|| Shadow {
            tracker: self.clone(),
            shape: view.storage.shape(),
            element_bytes: view.storage.element_bytes(),
            histories: RefCell::default(),
        });
    }

    /// The first race that was found.
    pub fn race(&self, ir: &Ir) -> Option<Diagnostic> {
        let state = self.0.borrow();
        let Race { fork, element, shape, accesses } = state.race.as_ref()?;
        let Fork { op, workers, .. } = state.forks[*fork];
        let (worker, fix) = match workers {
            Workers::Iterations => (
                "iteration",
                "give each iteration its own part of the output, or use a sequential loop",
            ),
            Workers::Blocks => ("block", "blocks cannot wait for each other: use two launches"),
            Workers::Threads => (
                "thread",
                "put a `gpu.barrier` between the two, or give each thread its own elements",
            ),
        };
        let shape: Vec<_> = shape.iter().map(usize::to_string).collect();
        let what = match workers {
            Workers::Iterations => format!("two iterations of this `{}` touch", ir.name(op)),
            Workers::Blocks => "two blocks of this launch touch".to_owned(),
            Workers::Threads => "with no barrier between them, two threads touch".to_owned(),
        };
        let message = format!("race: {what} element {element:?} of {} elements", shape.join("x"));
        let noted = accesses.iter().fold(Diagnostic::error(ir.loc(op), message), |error, entry| {
            let (Touch { task, op }, access) = *entry;
            let verb = if access == Access::Read { "reads" } else { "writes" };
            let (coordinates, name) = (&state.tasks[task as usize - 1].1, ir.name(op));
            error.note(ir.loc(op), format!("{worker} {coordinates:?} {verb} it, in a `{name}`"))
        });
        Some(noted.help(fix))
    }
}

impl Shadow {
    /// Records an access of the running task to `len` bytes from `first` on.
    pub fn touch(&self, first: usize, len: usize, access: Access) {
        let state = &mut *self.tracker.0.borrow_mut();
        let Some(op) = state.op.filter(|_| state.running != 0 && state.race.is_none()) else {
            return;
        };
        let now = Touch { task: state.running, op };
        let writes = access != Access::Read && !state.is_atomic;
        let histories = &mut *self.histories.borrow_mut();
        let positions = first / self.element_bytes..(first + len).div_ceil(self.element_bytes);
        if histories.len() < positions.end {
            histories.resize(positions.end, History::default());
        }
        for position in positions {
            let history = &mut histories[position];
            let rival = |earlier: Option<Touch>, how: Access| {
                let (fork, task) = state.unordered(earlier?.task)?;
                Some((fork, (Touch { task, op: earlier?.op }, how)))
            };
            // Threads that all run one store, as the lanes of a warp do, count as one writer.
            if let (Access::Rewrite, Some((fork, (earlier, _)))) =
                (access, rival(history.writer, access))
                && (state.forks[fork].workers, earlier.op) == (Workers::Threads, op)
            {
                history.writer = Some(now);
                continue;
            }
            let readers = history.readers.map(|reader| rival(reader, Access::Read));
            let found = rival(history.writer, Access::Write)
                .or(readers[0].or(readers[1]).filter(|_| writes));
            if let Some((fork, earlier)) = found {
                let later = Touch { task: state.forks[fork].running.unwrap_or(now.task), op };
                let strides = tilewright_runtime::row_major_strides(&self.shape);
                let index = strides.iter().zip(&self.shape);
                let element = index.map(|(stride, size)| position / stride % size).collect();
                let accesses = [earlier, (later, access)];
                state.race = Some(Race { fork, element, shape: self.shape.clone(), accesses });
                return;
            }
            match (writes, readers) {
                (true, _) => history.writer = Some(now),
                (false, [None, _]) => history.readers[0] = Some(now),
                (false, [Some(_), _]) => history.readers[1] = Some(now),
            }
        }
    }
}
