//! A placement in a few lines of text.

use crate::{Chip, Placement, Space, sizes_text};

/// Rows of a name and its value.
pub fn summary(placement: &Placement, chip: &Chip) -> Vec<(&'static str, String)> {
    let Placement { shape, collapse, grid, shard, allocation, element, space, .. } = placement;
    let (bytes, blow_up, homes) =
        (placement.bytes(), placement.blow_up(), placement.deal(chip).homes);
    let share = 1.0 - 1.0 / blow_up;
    let empty = match placement.shard_count() - placement.shards_with_data() {
        0 => String::new(),
        count => format!(", {count} of them empty"),
    };
    let mut rows = vec![
        (
            "tensor",
            format!(
                "{}, which the map spreads over {}",
                sizes_text(shape),
                sizes_text(&collapse.extent)
            ),
        ),
        ("grid", format!("{} shards in {space}{empty}", sizes_text(grid))),
        ("shard", format!("{} values, in {} {element}", sizes_text(shard), sizes_text(allocation))),
    ];
    let per_home = placement.bytes_per_home(chip);
    match space {
        Space::Host => {}
        Space::Dram => {
            rows.push(("per bank", format!("{per_home} bytes, in {homes} of {} banks", chip.banks)))
        }
        Space::L1 => rows.push(("per core", format!("{per_home} bytes, on {homes} core(s)"))),
    }
    rows.push(("in all", format!("{bytes} bytes")));
    rows.push((
        "padding",
        format!(
            "{:.1}% ({:.0} bytes): {blow_up:.2} times the tensor's size",
            100.0 * share,
            bytes as f64 * share
        ),
    ));
    if *space == Space::L1 {
        let (needed, room) = (placement.l1_bytes(chip), chip.l1_bytes);
        let verdict = if needed <= room { "fits" } else { "does not fit" };
        let percent = 100.0 * needed as f64 / room as f64;
        rows.push((
            "L1",
            format!("{verdict}: {needed} of {room} bytes on {} ({percent:.1}%)", chip.name),
        ));
        rows.push(("reserved", format!("{} more bytes of each core's L1", chip.reserved_l1_bytes)));
    }
    rows
}
