//! Within a crate, no two folders import each other, not even by way of a file between them.
//! Cargo sees to the same between crates.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A row of the op table names the code that parses and verifies its op, and that code reads rows.
const EXEMPT_CRATE: &str = "ir";

/// For each module at the top of a crate, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The first segment of each path that follows `prefix`: `a` and `c` of `prefix{a::{b}, c}`.
fn names_after<'t>(code: &'t str, prefix: &str) -> Vec<&'t str> {
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        names.push(first_word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

/// What the files at `path`, which is `depth` modules below the crate, take from the crate's top.
fn names_used(path: &Path, depth: usize) -> Vec<String> {
    if path.is_dir() {
        let of_entry = |entry: std::io::Result<fs::DirEntry>| {
            let inner = entry.unwrap().path();
            names_used(&inner, depth + usize::from(!inner.ends_with("mod.rs")))
        };
        return fs::read_dir(path).unwrap().flat_map(of_entry).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let code = code_of(path);
    let code = code.split("#[cfg(test)]").next().unwrap();
    let names = [names_after(code, "crate::"), names_after(code, &"super::".repeat(depth))];
    names.concat().into_iter().map(str::to_owned).collect()
}

fn imports_within(source: &Path) -> Imports {
    let root = code_of(&source.join("lib.rs")).replace("use self::", "use ");
    // What `lib.rs` imports can be named without its module.
    let home = |name: &str| {
        let statements = root.split(';').filter_map(|statement| statement.split_once("use "));
        let mut paths = statements.map(|(_, path)| path);
        let lists = |path: &&str| path.split([':', '{', '}', ',', ' ']).any(|word| word == name);
        let is_module = source.join(name).is_dir() || source.join(format!("{name}.rs")).exists();
        paths.find(lists).filter(|_| !is_module).map_or(name, first_word).to_owned()
    };
    let mut imports = Imports::new();
    for entry in fs::read_dir(source).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap().to_owned();
        imports.insert(module, names_used(&path, 1).iter().map(|name| home(name)).collect());
    }
    imports
}

fn reaches(imports: &Imports, from: &str, to: &str) -> bool {
    let (mut pending, mut seen) = (vec![from], BTreeSet::new());
    while let Some(module) = pending.pop() {
        let next = imports.get(module).into_iter().flatten().map(String::as_str);
        pending.extend(next.filter(|&next| seen.insert(next)));
    }
    seen.contains(to)
}

/// The pairs of folders that reach each other.
fn circles(source: &Path) -> Vec<String> {
    let imports = imports_within(source);
    let folders: Vec<_> = imports.keys().filter(|module| source.join(module).is_dir()).collect();
    let mut found = Vec::new();
    for (at, a) in folders.iter().enumerate() {
        let mutual = |b: &&&String| reaches(&imports, a, b) && reaches(&imports, b, a);
        found.extend(folders[..at].iter().filter(mutual).map(|b| format!("{b} and {a}")));
    }
    found
}

#[test]
fn folders_depend_one_way() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for entry in fs::read_dir(crates).unwrap() {
        let folder = entry.unwrap().path();
        let found = circles(&folder.join("src"));
        if folder.ends_with(EXEMPT_CRATE) {
            assert!(!found.is_empty(), "the search is blind, or the exemption can go");
        } else {
            assert!(
                found.is_empty(),
                "in {}, these import each other: {found:?}",
                folder.display()
            );
        }
    }
}
