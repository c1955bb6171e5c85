//! The `gpu` dialect. The blocks of a launch run one after another, each as a `team`.

use tilewright_ir::Op;
use tilewright_ir::dialects::gpu::{self, Launch};

use super::control::{Steps, for_each_point};
use crate::data::Data;
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::team::Team;
use crate::tracking::Workers;

meanings! {
    gpu::Launch => launch,
    gpu::BlockId => |m, op| index(m, op.0),
    gpu::ThreadId => |m, op| index(m, op.0),
    gpu::GridDim => |m, op| index(m, op.0),
    gpu::BlockDim => |m, op| index(m, op.0),
    gpu::LaneId => |m, _| {
        let [.., x, y, z, _, _, _, width, height, _] = indices(m)?;
        Ok((x + width * (y + height * z)) % gpu::WARP_SIZE)
    },
    // A team takes these itself wherever it can follow its threads. One thread waits for nobody.
    gpu::Barrier => |m, _| match m.gpu.indices {
        None | Some([.., 1, 1, 1]) => Ok(()),
        Some(_) => Err(misplaced()),
    },
    gpu::Shuffle => |_, _| Err::<(), _>(misplaced()),
}

fn misplaced() -> crate::fault::Fault {
    fault!(
        "threads can meet only directly in a `gpu.launch`, or in an `scf.for` or `scf.if` within it"
    )
}

fn indices(m: &Machine) -> Result<[i64; 12]> {
    m.gpu.indices.ok_or_else(|| fault!("this op has a meaning only within a `gpu.launch`"))
}

fn index(m: &Machine, op: Op) -> Result<i64> {
    Ok(indices(m)?[Launch::index_of(m.ir, op).ok_or_else(|| fault!("this is not an index"))?])
}

fn launch(m: &mut Machine, op: Launch) -> Result<()> {
    if m.gpu.indices.is_some() {
        return Err(fault!("a launch within a launch is not supported"));
    }
    let sizes = m.ints(&op.sizes(m.ir))?;
    let [grid, block] = [0, 3].map(|first| [sizes[first], sizes[first + 1], sizes[first + 2]]);
    gpu::check_launch(grid, block).map_err(|reason| fault!("cannot launch: {reason}"))?;
    let mut team = Team::new(m.ir, op, grid, block);
    let blocks = Steps::all(&[0; 3], &grid, &[1; 3])?;
    for_each_point(m, (op.0, Workers::Blocks), &blocks, |m, position| {
        let axis =
            |axis: usize| if let Data::Scalar(bits) = position[axis] { bits as i64 } else { 0 };
        team.run_block(m, [0, 1, 2].map(axis))
    })?;
    m.gpu = Default::default();
    Ok(())
}
