//! The text of the script: its steps, their comments, and names for handles.

use crate::Machine;
use rustc_hash::FxHashMap;
use std::fmt::Write;

pub struct Script {
    text: String,
    /// How many handles have been named after each op.
    versions: FxHashMap<String, usize>,
}

fn op_types(count: usize) -> String {
    vec!["!op"; count].join(", ")
}

impl Script {
    pub fn new(machine: &Machine) -> Self {
        let Machine { vector_bytes, vector_registers, l1, l2, threads, .. } = machine;
        Self::with_header(&format!(
            "For {vector_registers} vector registers of {vector_bytes} bytes, {} KB of L1, {} KB of L2 and {threads} thread(s).",
            l1 >> 10,
            l2 >> 10,
        ))
    }

    pub fn with_header(comment: &str) -> Self {
        let text = format!(
            "// {comment}\n\
             !op = !transform.any_op\n\n\
             module attributes {{transform.with_named_sequence}} {{\n  \
             transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{\n",
        );
        Self { text, versions: FxHashMap::default() }
    }

    pub fn finish(self) -> String {
        self.text + "    transform.yield\n  }\n}\n"
    }

    pub fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "    {line}");
    }

    /// Starts a new part.
    pub fn heading(&mut self, text: &str) {
        self.text.push('\n');
        self.comment(text);
    }

    pub fn comment(&mut self, text: &str) {
        self.line(format_args!("// {text}"));
    }

    /// The next handle for the op that `handle` stands for: `%matmul2`, `%matmul2_1` and so on.
    fn next_version(&mut self, handle: &str) -> String {
        let stem = stem(handle);
        let version = self.versions.entry(stem.to_owned()).or_default();
        *version += 1;
        format!("%{stem}_{version}")
    }

    pub fn expand_composites(&mut self) {
        self.comment("Softmax, packing and the like are scheduled as the structured ops that they consist of.");
        self.line("transform.tw.expand %root : !op");
    }

    pub fn widen_sums(&mut self) {
        self.comment("Sums of 16-bit floats are kept in f32.");
        self.line("transform.tw.widen_sums %root : !op");
    }

    pub fn winograd(&mut self, max_ratio: i64) {
        self.comment("Fewer multiplications. A tile with an outlier is summed directly.");
        self.line(format_args!("transform.tw.winograd %root max_ratio {max_ratio} : !op"));
    }

    pub fn arrange(&mut self, panel_bytes: i64) {
        self.comment(
            "Copies become views, channels go last, and constant weights are laid out as panels.",
        );
        self.line(format_args!("transform.tw.arrange %root panel_bytes {panel_bytes} : !op"));
    }

    /// A handle for each structured op of the program, given their names in order.
    pub fn name_ops<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        let short = |name: &str| {
            name.trim_start_matches("linalg.").split('_').next().unwrap_or("op").to_owned()
        };
        let handles: Vec<_> =
            names.enumerate().map(|(id, name)| format!("%{}{id}", short(name))).collect();
        self.line("%ops = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op");
        self.line(format_args!(
            "{} = transform.split_handle %ops : (!op) -> ({})",
            handles.join(", "),
            op_types(handles.len())
        ));
        handles
    }

    /// Tiles the first op, and computes the others within its tiles. Returns the tiles' handles.
    pub fn tile(
        &mut self,
        handles: &[&str],
        sizes: &[i64],
        order: &[usize],
        threaded: bool,
    ) -> Vec<String> {
        let tiles: Vec<_> = handles.iter().map(|handle| self.next_version(handle)).collect();
        let cut = order.iter().filter(|&&dim| sizes[dim] > 0);
        let interchange =
            if cut.is_sorted() { String::new() } else { format!(" interchange {order:?}") };
        let (forall, types) = (if threaded { " forall" } else { "" }, op_types(handles.len()));
        self.line(format_args!(
            "{} = transform.tw.tile {} sizes {sizes:?}{interchange}{forall} : ({types}) -> ({types})",
            tiles.join(", "),
            handles.join(", "),
        ));
        tiles
    }

    /// Returns the handles of the op and of the copy that it now reads.
    pub fn pack(&mut self, handle: &str, operand: usize, order: &[usize]) -> [String; 2] {
        let (op, copy) =
            (self.next_version(handle), self.next_version(&format!("%pack.{}", stem(handle))));
        self.line(format_args!("{op}, {copy} = transform.tw.pack {handle}[{operand}] order {order:?} : (!op) -> (!op, !op)"));
        [op, copy]
    }

    pub fn vectorize(&mut self, handles: &[&str]) {
        self.line(format_args!(
            "transform.tw.vectorize {} : {}",
            handles.join(", "),
            op_types(handles.len())
        ));
    }
}

/// The name of the op behind a handle, such as `matmul2` for `%matmul2_1`.
pub fn stem(handle: &str) -> &str {
    handle.trim_start_matches('%').split('_').next().unwrap_or_default()
}
