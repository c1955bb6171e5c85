//! Gives an op's properties their names again.

use super::cursor::{Cursor, Read, fault};
use super::entries::Decoder;
use crate::format::since;
use crate::properties::{Property, layout};
use tilewright_ir::define::fields::{AttrType, I32Array};
use tilewright_ir::newer::Change;
use tilewright_ir::{Attr, Entries, OpKind, Trait};

/// The name of an unregistered op's one property, which stands for all.
const WHOLE: &str = "";

impl<'a> Decoder<'a, '_> {
    pub(super) fn properties(
        &mut self,
        kind: OpKind,
        was_registered: bool,
        mut data: Cursor<'a>,
    ) -> Read<Entries> {
        let is_known = !kind.traits.contains(&Trait::Unregistered);
        let entries = match (was_registered, is_known) {
            (true, true) => self.laid_out(kind, data),
            (true, false) => Err(fault(data.at(), "only its own dialect knows their layout")),
            (false, true) => {
                return self.attr_as(&mut data, "a dictionary", Attr::as_dict).map(<[_]>::to_vec);
            }
            (false, false) => return Ok(vec![(WHOLE, self.attr(&mut data)?)]),
        };
        entries.map_err(|mut error| {
            error.message =
                format!("cannot read the properties of '{}': {}", kind.name, error.message);
            let version = since::PROPERTIES - 1;
            error.help.get_or_insert(format!(
                "text names an op's properties, and so does `--emit-bytecode-version={version}`"
            ));
            error
        })
    }

    /// MLIR 22 and later ones lay some ops out differently. The layout that takes exactly the data is
    /// the right one, and the one that the writer's name suggests is tried first.
    fn laid_out(&mut self, kind: OpKind, data: Cursor<'a>) -> Read<Entries> {
        let by = |change| split(&layout(kind, change, self.tables.version), data);
        let found = match Change::of(kind) {
            None => by(None),
            newer if self.tables.is_from_newer_mlir => {
                by(newer).or_else(|error| by(None).or(Err(error)))
            }
            newer => by(None).or_else(|error| by(newer).or(Err(error))),
        };
        let decode = |(name, held)| match held {
            Held::Number(number) => Ok((name, self.attr_numbered(&data, number)?)),
            Held::Inline(value) => Ok((name, value)),
        };
        found?.into_iter().map(decode).collect()
    }
}

enum Held {
    /// In the table of attributes.
    Number(u64),
    Inline(Attr),
}

/// The properties that are set.
fn split(layout: &[Property], mut data: Cursor) -> Read<Vec<(&'static str, Held)>> {
    let mut found = Vec::new();
    for property in layout {
        let held = match *property {
            Property::Required(_) | Property::SegmentsAttr => Some(Held::Number(data.number()?)),
            Property::Optional(_) => {
                let (number, is_set) = data.flagged()?;
                is_set.then_some(Held::Number(number))
            }
            Property::Flag(_) => (data.byte()? != 0).then(|| Held::Inline(Attr::unit())),
            Property::Segments(groups) => {
                Some(Held::Inline(I32Array::encode(&segments(&mut data, groups)?)))
            }
        };
        found.extend(held.map(|held| (property.name(), held)));
    }
    data.finish("those that are known").map(|()| found)
}

/// The lengths of `groups` groups: the first few in order, or those that are not zero with their positions.
fn segments(data: &mut Cursor, groups: usize) -> Read<Vec<i64>> {
    /// MLIR gives a position no more bits.
    const MAX_POSITION_BITS: usize = 8;
    let (count, is_sparse) = data.flagged()?;
    let position_bits = if is_sparse && count > 0 {
        data.index(MAX_POSITION_BITS + 1, "width of a position")?
    } else {
        0
    };
    let mut lengths = vec![0; groups];
    for next in 0..count {
        let both = data.number()?;
        let position = if is_sparse { both % (1 << position_bits) } else { next };
        let length = i32::try_from(both >> position_bits)
            .map_err(|_| fault(data.at(), "an operand group is too long"))?;
        lengths[data.within(position, groups, "operand group")?] = length.into();
    }
    Ok(lengths)
}
