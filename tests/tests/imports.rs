//! The structure that `docs/developer/architecture.md` describes: inside each crate, imports run one way.
//!
//! The compiler already forbids circles between crates. These tests read the source, without its test modules.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use clawfleet_tests::repository;
use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree};

/// The hub's groups, from the lowest. A group may import only those before it.
const HUB_GROUPS: [&str; 13] = [
    "payment_provider",
    "store",
    "request",
    "auth",
    "registry",
    "accounting",
    "alerts",
    "control",
    "players",
    "management",
    "notifications",
    "sync",
    "http",
];
/// The core's parts. Only `cabinet` may import them.
const CORE_PARTS: [&str; 7] = ["accounts", "crane", "panel", "play", "service", "settings", "shutdown"];

/// The path of a module or an item from the root of its crate.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each `use`: the name that it brings in, and the path as it is written.
    uses: Vec<(String, ItemPath)>,
    /// The paths in its code that begin with `crate`, `super` or the name of a child.
    paths: Vec<ItemPath>,
}

struct Crate(BTreeMap<ItemPath, Module>);

fn flatten(tree: &UseTree, prefix: &[String], into: &mut Vec<(String, ItemPath)>) {
    let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(it) => flatten(&it.tree, &with(&it.ident), into),
        UseTree::Name(it) if it.ident == "self" => into.push((prefix.last().unwrap().clone(), prefix.to_vec())),
        UseTree::Name(it) => into.push((it.ident.to_string(), with(&it.ident))),
        UseTree::Rename(it) => into.push((it.rename.to_string(), with(&it.ident))),
        UseTree::Glob(_) => into.push(("*".to_owned(), prefix.to_vec())),
        UseTree::Group(it) => it.items.iter().for_each(|tree| flatten(tree, prefix, into)),
    }
}

/// Finds paths in tokens and not in the syntax tree, so that those inside macros count too.
fn find_paths(tokens: TokenStream, into: &mut Vec<ItemPath>) {
    let (mut path, mut colons) = (Vec::new(), 0);
    for token in tokens {
        if matches!(&token, TokenTree::Punct(it) if it.as_char() == ':') {
            colons += 1;
            continue;
        }
        if std::mem::take(&mut colons) != 2 || !matches!(token, TokenTree::Ident(_)) {
            into.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
        }
        match token {
            TokenTree::Ident(name) => path.push(name.to_string()),
            TokenTree::Group(group) => find_paths(group.stream(), into),
            _ => {}
        }
    }
    into.extend(Some(path).filter(|path| path.len() > 1));
}

impl Crate {
    fn read(src: &Path) -> Self {
        let mut found = Self(BTreeMap::new());
        let root = ["lib.rs", "main.rs"].map(|name| src.join(name)).into_iter().find(|file| file.exists());
        found.read_module(&root.unwrap(), src, Vec::new());
        found
    }

    fn read_module(&mut self, file: &Path, folder: &Path, path: ItemPath) {
        let mut module = Module::default();
        for item in syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items {
            match item {
                Item::Use(it) => flatten(&it.tree, &[], &mut module.uses),
                Item::Mod(it) if it.ident == "tests" => {}
                Item::Mod(it) if it.content.is_none() => {
                    let folder = folder.join(it.ident.to_string());
                    let file = Some(folder.join("mod.rs")).filter(|file| file.exists());
                    let file = file.unwrap_or_else(|| folder.with_extension("rs"));
                    self.read_module(&file, &folder, [&path[..], &[it.ident.to_string()]].concat());
                }
                other => find_paths(quote::ToTokens::into_token_stream(other), &mut module.paths),
            }
        }
        self.0.insert(path, module);
    }

    /// The module that defines what `path` names in the module `from`, following re-exports. Returns `None` for a path
    /// into another crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ItemPath> {
        let mut at = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                _ => {
                    let reexport = self.0[&at].uses.iter().find(|(used, _)| used == name);
                    return reexport.map_or(Some(at.clone()), |(_, path)| self.resolve(&at, path));
                }
            }
        }
        Some(at)
    }

    /// Each import between two modules, raised to the siblings that contain them. For example, an import from `a::x` to
    /// `b::y` counts as one from `a` to `b`. An import between a module and its ancestor does not count.
    fn imports(&self) -> BTreeSet<(String, String)> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            let paths = module.uses.iter().map(|(_, path)| path).chain(&module.paths);
            for to in paths.filter_map(|path| self.resolve(from, path)) {
                if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    imports.insert((from[..=fork].join("::"), to[..=fork].join("::")));
                }
            }
        }
        imports
    }

    /// The imports that are part of a circle, or lie between two.
    fn circular_imports(&self) -> Vec<String> {
        let mut left = self.imports();
        loop {
            let before = left.clone();
            left.retain(|(from, to)| before.iter().any(|it| it.0 == *to) && before.iter().any(|it| it.1 == *from));
            if left == before {
                return left.iter().map(|(from, to)| format!("{from} -> {to}")).collect();
            }
        }
    }
}

/// The `src` folder of each crate under `folder`.
fn crates(folder: &Path) -> Vec<PathBuf> {
    if folder.join("Cargo.toml").exists() {
        return vec![folder.join("src")];
    }
    let children = fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    children.filter(|child| child.is_dir()).flat_map(|child| crates(&child)).collect()
}

#[test]
fn no_crate_has_modules_that_import_each_other() {
    let all: Vec<_> =
        ["sdk", "daemon", "plugins", "fleet"].iter().flat_map(|it| crates(&repository().join(it))).collect();
    assert!(all.len() > 20, "{all:?}");
    let circles = all.iter().map(|src| (src, Crate::read(src).circular_imports()));
    let circles: Vec<_> = circles.filter(|(_, imports)| !imports.is_empty()).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_group_of_the_hub_imports_only_the_groups_below_it() {
    let hub = Crate::read(&repository().join("fleet/hub/src"));
    let folders: BTreeSet<_> = hub.0.keys().filter(|path| path.len() > 1).map(|path| path[0].as_str()).collect();
    assert_eq!(folders, HUB_GROUPS.into(), "each folder of the hub must be in the list of groups");
    let height = |module: &str| HUB_GROUPS.iter().position(|group| *group == module);
    let upward: Vec<_> = hub.imports().into_iter().filter(|(from, to)| height(from) < height(to)).collect();
    assert_eq!(upward, []);
}

#[test]
fn only_the_cabinet_imports_the_parts_of_the_core_and_nothing_imports_the_cabinet() {
    let imports = Crate::read(&repository().join("daemon/core/src")).imports();
    let users_of = |module: &str| Vec::from_iter(imports.iter().filter(|it| it.1 == module).map(|it| it.0.as_str()));
    for part in CORE_PARTS {
        assert_eq!(users_of(part), ["cabinet"], "the users of {part}");
    }
    assert_eq!(users_of("cabinet"), [""; 0]);
}

#[test]
fn a_circle_is_found_through_a_reexport_and_a_macro_but_not_in_tests() {
    let src = tempfile::tempdir().unwrap();
    fs::create_dir(src.path().join("a")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use b::B;"),
        ("a/mod.rs", "mod inner; pub struct A;"),
        ("a/inner.rs", "use crate::{B, c};"),
        ("b.rs", r#"pub struct B; fn f() { println!("{:?}", super::a::A) }"#),
        ("c.rs", "mod tests { use crate::a::A; }"),
    ] {
        fs::write(src.path().join(file), text).unwrap();
    }
    assert_eq!(Crate::read(src.path()).circular_imports(), ["a -> b", "b -> a"]);
}
