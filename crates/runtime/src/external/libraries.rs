//! Where external functions are looked for.

use std::path::PathBuf;

use libloading::Library;

use crate::Error;

/// What a program may call besides the C library.
#[derive(Clone, Debug, Default)]
pub struct Libraries {
    pub paths: Vec<PathBuf>,
    /// Functions by name and address. They come first.
    pub symbols: Vec<(String, usize)>,
}

#[derive(Debug)]
pub struct Opened {
    symbols: Vec<(String, usize)>,
    libraries: Vec<Library>,
}

/// glibc keeps its mathematics apart.
const C_LIBRARIES: &[&str] = match cfg!(target_vendor = "apple") {
    true => &["libSystem.B.dylib"],
    false => &["libm.so.6", "libc.so.6"],
};

impl Libraries {
    pub fn open(&self) -> Result<Opened, Error> {
        // SAFETY: the user has asked for the code of these libraries to run.
        let open = |path: &std::path::Path| unsafe { Library::new(path) };
        let mut libraries = Vec::new();
        for path in &self.paths {
            // The loader would not look in the current folder for a bare name.
            let found = path.canonicalize().unwrap_or_else(|_| path.clone());
            let unloadable = |cause| Error::new(format!("cannot load {}: {cause}", path.display()));
            libraries.push(open(&found).map_err(unloadable)?);
        }
        libraries.extend(C_LIBRARIES.iter().filter_map(|name| open(name.as_ref()).ok()));
        Ok(Opened { symbols: self.symbols.clone(), libraries })
    }
}

impl Opened {
    pub fn address_of(&self, name: &str) -> Option<usize> {
        let given = self.symbols.iter().find(|symbol| symbol.0 == name).map(|symbol| symbol.1);
        // SAFETY: the symbol is only read as an address here.
        let within = |library: &Library| unsafe {
            library.get::<*const ()>(name.as_bytes()).ok().map(|symbol| symbol.expose_provenance())
        };
        given.or_else(|| self.libraries.iter().find_map(within)).filter(|&address| address != 0)
    }
}
