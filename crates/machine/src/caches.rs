//! The sizes of one core's data caches.

#[derive(Clone, Copy, Debug)]
pub struct Caches {
    pub l1: i64,
    pub l2: i64,
}

/// Linux lists no more caches than this before the second level's.
const LISTED_CACHES: usize = 4;

impl Caches {
    /// What most CPUs have at least.
    pub const MODEST: Self = Self::kilobytes(32, 512);

    pub const fn kilobytes(l1: i64, l2: i64) -> Self {
        Self { l1: l1 << 10, l2: l2 << 10 }
    }

    /// What the system tells about this machine, or else `self`.
    pub fn as_measured(self) -> Self {
        Self { l1: host_bytes("1").unwrap_or(self.l1), l2: host_bytes("2").unwrap_or(self.l2) }
    }
}

fn host_bytes(level: &str) -> Option<i64> {
    (0..LISTED_CACHES).find_map(|index| {
        let folder = format!("/sys/devices/system/cpu/cpu0/cache/index{index}");
        let read = |name| std::fs::read_to_string(format!("{folder}/{name}")).ok();
        if read("level")?.trim() != level || read("type")?.trim() == "Instruction" {
            return None;
        }
        let kilobytes: i64 = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        (kilobytes > 0).then_some(kilobytes << 10)
    })
}
