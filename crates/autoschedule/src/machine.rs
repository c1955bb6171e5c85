//! What the scheduler knows about the machine, and what it may do there.

#[derive(Clone, Debug)]
pub struct Machine {
    pub vector_bytes: usize,
    pub vector_registers: usize,
    /// The sizes in bytes of one core's first and second level of data cache.
    pub l1: i64,
    pub l2: i64,
    pub threads: usize,
    /// Whether infinities and NaN in the inputs must keep their effect.
    pub strict_float: bool,
}

impl Machine {
    /// With the host's caches where the system tells them, and modest ones otherwise.
    pub fn new(vector_bytes: usize, vector_registers: usize, threads: usize) -> Self {
        let (l1, l2) =
            (cache_bytes("1").unwrap_or(32 << 10), cache_bytes("2").unwrap_or(512 << 10));
        Self { vector_bytes, vector_registers, l1, l2, threads, strict_float: false }
    }

    /// The width of the best tile of registers for a product with many rows.
    pub(crate) fn panel_bytes(&self) -> i64 {
        (self.vector_bytes * self.vector_registers / 8) as i64
    }

    pub(crate) fn lanes(&self, element_bytes: i64) -> i64 {
        tilewright_lower::lanes(self.vector_bytes, element_bytes as usize)
    }
}

fn cache_bytes(level: &str) -> Option<i64> {
    (0..4).find_map(|index| {
        let read = |name| {
            std::fs::read_to_string(format!(
                "/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"
            ))
            .ok()
        };
        let is_wanted = read("level")?.trim() == level && read("type")?.trim() != "Instruction";
        let kilobytes: i64 =
            read("size").filter(|_| is_wanted)?.trim().strip_suffix('K')?.parse().ok()?;
        (kilobytes > 0).then_some(kilobytes << 10)
    })
}
