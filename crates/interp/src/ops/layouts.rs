//! Changes of layout, once `materialize` has left only plain types around them.

use tilewright_ir::dialects::tt::{self, Transfer};
use tilewright_runtime::Array;

use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{Owner, View};

meanings! {
    tt::ToLayout => to_layout,
}

fn to_layout(m: &mut Machine, op: tt::ToLayout) -> Result<View> {
    let transfer = Transfer::of(m.ir, op.0).ok_or_else(|| fault!("this moves no data"))?;
    let [from, to] = transfer.placements().map_err(|cause| fault!("{cause}"))?;
    let (source, output) = (m.view(op.input(m.ir))?.to_array()?, m.view(op.output(m.ir))?);
    let mut stored = Array::zeros(output.element, &output.sizes)?;
    tilewright_layout::convert(&from, source.bytes(), &to, stored.bytes_mut(), 1)
        .map_err(|cause| fault!("{cause}"))?;
    let stored = View::new(stored, Owner::Host);
    if m.ir.ty(op.output(m.ir)).is_memref() {
        output.assign(&stored)?;
    }
    Ok(stored)
}
