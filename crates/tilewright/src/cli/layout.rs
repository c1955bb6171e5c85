//! `tilewright layout`.

use crate::Array;
use crate::layout::{self, Home, Layout};
use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use std::path::{Path, PathBuf};
use tilewright_driver::Error;
use tilewright_layout::index_text;
use tilewright_runtime::{print::emit, write_whole};

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    /// The chip whose cores, L1 and DRAM banks count.
    #[arg(long, global = true, default_value = "wormhole_b0")]
    chip: Chip,
}

#[derive(Clone, Copy, ValueEnum)]
enum Chip {
    #[value(name = "wormhole_b0", alias = "wormhole")]
    Wormhole,
    Blackhole,
}

#[derive(Subcommand)]
enum Action {
    /// Prints a layout's shards, its bytes per core, its padding, and whether it fits in L1.
    Show {
        /// A tensor type with a layout.
        #[arg(value_name = "TYPE")]
        ty: String,
        /// Also writes a picture of the grid.
        #[arg(short, long, alias = "svg", value_name = "OUT.svg")]
        output: Option<PathBuf>,
    },
    /// Finds the core and byte of an element, or with --byte the elements in a byte.
    #[command(group(ArgGroup::new("wanted").required(true).args(["index", "byte"])))]
    Locate {
        /// A tensor type with a layout.
        #[arg(value_name = "TYPE")]
        ty: String,
        /// Such as 40,50.
        #[arg(value_parser = numbers)]
        index: Option<Numbers>,
        /// A byte of the buffer in a core or bank, or else of the packed file.
        #[arg(long, value_name = "N")]
        byte: Option<usize>,
        /// The core that holds that byte.
        #[arg(long, value_name = "Y,X", value_parser = pair, conflicts_with_all = ["bank", "index"])]
        core: Option<[usize; 2]>,
        /// The DRAM bank that holds that byte.
        #[arg(long, value_name = "N", conflicts_with = "index")]
        bank: Option<usize>,
    },
    /// Writes an array as ttnn's tiled host buffer, or as the bytes of each core in turn.
    Pack {
        /// A .npy file, or a .npz or .safetensors file with one array.
        #[arg(value_name = "IN.npy")]
        input: PathBuf,
        #[command(flatten)]
        format: Format,
        /// Where to write the bytes.
        #[arg(short, long, value_name = "OUT.bin")]
        output: PathBuf,
    },
    /// Reads what `pack` writes back into an array.
    Unpack {
        #[arg(value_name = "IN.bin")]
        input: PathBuf,
        #[command(flatten)]
        format: Format,
        /// With --dtype, the shape of the array, such as 40x70.
        #[arg(long, value_parser = numbers, conflicts_with = "ty", required_unless_present = "ty")]
        shape: Option<Numbers>,
        /// Where to write the array.
        #[arg(short, long, value_name = "OUT.npy")]
        output: PathBuf,
    },
    /// Reports illegal shards, inconsistent memrefs and padding blow-ups in any MLIR text.
    Check {
        #[arg(value_name = "FILE.mlir")]
        file: PathBuf,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("layout").required(true).args(["dtype", "ty"])))]
struct Format {
    /// The type of the tiles: f32, f16, bf16, u32, u16, u8, si32, i1, bfp_bf8, bfp_bf4, bfp_bf2,
    /// bfp_f8, bfp_f4 or bfp_f2.
    #[arg(long)]
    dtype: Option<String>,
    /// With --dtype, the rows and columns of a tile.
    #[arg(long, value_name = "HxW", default_value = "32x32", value_parser = pair, conflicts_with = "ty")]
    tile: [usize; 2],
    /// With --dtype, the value of padding.
    #[arg(
        long,
        value_name = "V",
        default_value = "0",
        allow_hyphen_values = true,
        conflicts_with = "ty"
    )]
    pad: f64,
    /// A tensor type with a layout.
    #[arg(long = "type", value_name = "TYPE")]
    ty: Option<String>,
}

#[derive(Clone)]
struct Numbers(Vec<usize>);

/// `1,2`, `1x2`, `(1, 2)` or `[1, 2]`.
fn numbers(text: &str) -> Result<Numbers, String> {
    let parts = text.split([',', 'x', ' ', '(', ')', '[', ']']).filter(|part| !part.is_empty());
    let number = |part: &str| {
        part.parse().map_err(|_| format!("`{part}` is not a whole number of 0 or more"))
    };
    parts.map(number).collect::<Result<_, _>>().map(Numbers)
}

fn pair(text: &str) -> Result<[usize; 2], String> {
    numbers(text)?
        .0
        .try_into()
        .map_err(|all: Vec<_>| format!("expected 2 numbers, not {}", all.len()))
}

impl Format {
    fn layout(&self, shape: &[usize]) -> Result<Layout, crate::Error> {
        match &self.ty {
            Some(ty) => Layout::parse(ty),
            None => {
                Layout::tiled(shape, self.dtype.as_deref().unwrap_or_default(), self.tile, self.pad)
            }
        }
    }
}

impl Command {
    pub fn execute(self) -> Result<(), Error> {
        let chip = match self.chip {
            Chip::Wormhole => layout::Chip::Wormhole,
            Chip::Blackhole => layout::Chip::Blackhole,
        };
        self.action.execute(chip).map_err(|crate::Error(error)| error)
    }
}

impl Action {
    fn execute(self, chip: layout::Chip) -> Result<(), crate::Error> {
        match self {
            Self::Show { ty, output } => {
                let layout = Layout::parse(&ty)?.on(chip);
                output.iter().try_for_each(|path| save(path, layout.svg().as_bytes()))?;
                emit(layout.to_string());
            }
            Self::Locate { ty, index: Some(Numbers(index)), .. } => {
                emit(format!("{}\n", Layout::parse(&ty)?.on(chip).locate(&index)?));
            }
            Self::Locate { ty, byte, core, bank, .. } => {
                let home = core
                    .map(|[y, x]| Home::Core { y, x })
                    .or(bank.map(Home::Bank))
                    .unwrap_or(Home::Host);
                let found = Layout::parse(&ty)?.on(chip).elements_at(home, byte.unwrap_or(0))?;
                let lines: String = found.iter().map(|index| index_text(index) + "\n").collect();
                emit(if found.is_empty() { "padding\n" } else { &lines });
            }
            Self::Pack { input, format, output } => pack(&input, &format, &output)?,
            Self::Unpack { input, format, shape, output } => {
                let layout = format.layout(&shape.map(|shape| shape.0).unwrap_or_default())?;
                let read = std::fs::read(&input);
                let bytes = read.map_err(|cause| {
                    failure(format!("cannot read {}: {cause}", input.display()))
                })?;
                layout.unpack(&bytes)?.save(output)?;
            }
            Self::Check { file } => {
                let layout::Report { types, errors, warnings, findings } =
                    layout::check_file(file, chip)?;
                findings.iter().for_each(|finding| emit(format!("{finding}\n")));
                let summary = format!(
                    "{types} type(s) with a layout: {errors} error(s), {warnings} warning(s)"
                );
                if errors > 0 {
                    return Err(failure(summary));
                }
                emit(summary + "\n");
            }
        }
        Ok(())
    }
}

fn pack(input: &Path, format: &Format, output: &Path) -> Result<(), crate::Error> {
    let arrays = Array::load(input)?;
    let [array] = &arrays[..] else {
        let (name, count) = (input.display(), arrays.len());
        return Err(failure(format!("{name} holds {count} arrays: pick one with {name}:NAME")));
    };
    let layout = format.layout(array.shape())?;
    let packed = layout.pack(array)?;
    save(output, packed.values()?)?;
    let shards: usize = layout.grid().iter().product();
    let mut lines =
        format!("{} bytes, in {shards} shard(s) of {}\n", layout.bytes(), layout.bytes() / shards);
    lines.extend(layout.loss(array, packed.values()?)?.map(|loss| format!("{loss}\n")));
    // The bytes themselves may be going to standard output.
    if output.starts_with("/dev") {
        super::report(lines.trim_end())
    } else {
        emit(lines)
    }
    Ok(())
}

fn save(path: &Path, bytes: &[u8]) -> Result<(), crate::Error> {
    write_whole(path, bytes).map_err(crate::Error::of)
}

fn failure(message: String) -> crate::Error {
    crate::Error(Error::new(message))
}
