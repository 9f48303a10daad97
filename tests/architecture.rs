//! Enforces the layering of `server/src` that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;
use syn::visit::{self, Visit};
use walkdir::WalkDir;

/// For a parent module, its children from top to bottom. A child imports only later ones.
const LAYERS: &[(&str, &str)] = &[
    (
        "crate",
        "cli lsp commands engine run_context toolchain git process scaffold check coverage \
         mutation perf project cache manifest fs dart finding text platform",
    ),
    ("crate::lsp", "server handlers state results runs protocol threads"),
    (
        "crate::engine",
        "pipeline slow_stages baselines summary vm test_runner build confirmation reuse state instrumenter filter plan sandbox observation driver fallback limits model parallel",
    ),
];

/// The dependencies that exist on only some operating systems.
const SYSTEM_CRATES: [&str; 3] = ["libc", "process_wrap", "windows_sys"];

/// The segments of a module path, starting with `crate`.
type ModulePath = Vec<String>;

/// What one source file refers to and declares, apart from its `#[cfg(test)]` items.
#[derive(Default)]
struct SourceFile {
    paths: Vec<Vec<String>>,
    declared_types: BTreeSet<String>,
    inherent_impls: Vec<String>,
    test_modules: Vec<String>,
    /// Whether it has a `cfg` condition other than `test`.
    has_conditional_code: bool,
}

impl SourceFile {
    fn collect_use_paths(&mut self, tree: &syn::UseTree, prefix: &[String]) {
        let extend = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.collect_use_paths(&path.tree, &extend(&path.ident)),
            syn::UseTree::Name(name) => self.paths.push(extend(&name.ident)),
            syn::UseTree::Rename(rename) => self.paths.push(extend(&rename.ident)),
            syn::UseTree::Glob(_) => self.paths.push(prefix.to_vec()),
            syn::UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.collect_use_paths(item, prefix));
            }
        }
    }
}

fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
    })
}

impl Visit<'_> for SourceFile {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Mod(it) if is_test_only(&it.attrs) => {
                return self.test_modules.push(it.ident.to_string());
            }
            syn::Item::Use(it) if !is_test_only(&it.attrs) => self.collect_use_paths(&it.tree, &[]),
            syn::Item::Struct(it) => _ = self.declared_types.insert(it.ident.to_string()),
            syn::Item::Enum(it) => _ = self.declared_types.insert(it.ident.to_string()),
            syn::Item::Impl(it) if it.trait_.is_none() => {
                if let syn::Type::Path(self_type) = &*it.self_ty {
                    let name = self_type.path.segments.last();
                    self.inherent_impls.extend(name.map(|name| name.ident.to_string()));
                }
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let is_condition = ["cfg", "cfg_attr"].iter().any(|name| attribute.path().is_ident(name));
        self.has_conditional_code |= is_condition && !is_test_only(std::slice::from_ref(attribute));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// `syn` does not parse the arguments of a macro.
    fn visit_macro(&mut self, invocation: &syn::Macro) {
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(crate|super)( :: \w+)+").unwrap());
        let tokens = invocation.tokens.to_string();
        self.has_conditional_code |= ["cfg", "cfg_select"]
            .iter()
            .any(|name| invocation.path.is_ident(name) || tokens.contains(&format!("{name} !")));
        for path in PATH.find_iter(&tokens) {
            self.paths.push(path.as_str().split(" :: ").map(str::to_owned).collect());
        }
    }
}

/// `sources` pairs a path below the source directory with its text.
fn parse_modules(sources: &[(String, String)]) -> BTreeMap<ModulePath, SourceFile> {
    let mut modules = BTreeMap::new();
    for (path, text) in sources {
        let segments = path.trim_end_matches(".rs").split('/');
        let segments = segments.filter(|name| !matches!(*name, "mod" | "lib"));
        let mut file = SourceFile::default();
        file.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{path}: {error}")));
        let module: ModulePath = ["crate"].into_iter().chain(segments).map(Into::into).collect();
        modules.insert(module, file);
    }
    let test_modules: Vec<ModulePath> = (modules.iter())
        .flat_map(|(parent, file)| {
            file.test_modules.iter().map(|name| [parent.clone(), vec![name.clone()]].concat())
        })
        .collect();
    modules.retain(|module, _| !test_modules.iter().any(|test| module.starts_with(test)));
    modules
}

/// The module that `path`, written in `importer`, leads into. None for another crate's path.
fn resolve_path(
    importer: &ModulePath,
    path: &[String],
    modules: &BTreeMap<ModulePath, SourceFile>,
) -> Option<ModulePath> {
    let mut target = importer.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => target.truncate(1),
            "super" => _ = target.pop(),
            "self" => {}
            _ if modules.contains_key(&[target.clone(), vec![segment.clone()]].concat()) => {
                target.push(segment.clone());
            }
            _ => break,
        }
    }
    (target != *importer).then_some(target)
}

fn find_violations(sources: &[(String, String)]) -> BTreeSet<String> {
    let modules = parse_modules(sources);
    let mut violations = BTreeSet::new();
    // For each parent, the imports among its children. `self` is the parent's own file.
    let mut imports = BTreeMap::<String, BTreeSet<(String, String)>>::new();
    for (module, file) in &modules {
        let name = module.join("::");
        let is_system_api = |path: &Vec<String>| {
            path.starts_with(&["std".into(), "os".into()]) || SYSTEM_CRATES.contains(&&*path[0])
        };
        if !name.starts_with("crate::platform")
            && (file.has_conditional_code || file.paths.iter().any(is_system_api))
        {
            violations
                .insert(format!("{name} has platform code, which belongs in crate::platform"));
        }
        for (index, self_type) in file.inherent_impls.iter().enumerate() {
            if !file.declared_types.contains(self_type) {
                violations.insert(format!("{name} implements {self_type}, declared elsewhere"));
            } else if file.inherent_impls[..index].contains(self_type) {
                violations.insert(format!("{name} has several inherent impls of {self_type}"));
            }
        }
        for target in file.paths.iter().filter_map(|path| resolve_path(module, path, &modules)) {
            let depth = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
            let [from, to] = [module, &target].map(|it| it.get(depth).map_or("self", |it| it));
            let parent = module[..depth].join("::");
            if let Some((_, layers)) = LAYERS.iter().find(|(owner, _)| *owner == parent) {
                let find_layer = |child| {
                    ["self", "main"].into_iter().chain(layers.split(' ')).position(|it| it == child)
                };
                if find_layer(from).zip(find_layer(to)).is_none_or(|(from, to)| from > to) {
                    let target = target.join("::");
                    violations.insert(format!("{name} imports {target}, which is not below it"));
                }
            }
            imports.entry(parent).or_default().insert((from.to_owned(), to.to_owned()));
        }
    }
    for (parent, edges) in &imports {
        let graph: DiGraphMap<&str, ()> = edges.iter().map(|(a, b)| (&**a, &**b)).collect();
        for mut cycle in tarjan_scc(&graph).into_iter().filter(|cycle| cycle.len() > 1) {
            cycle.sort_unstable();
            violations.insert(format!("import cycle in {parent}: {}", cycle.join(", ")));
        }
    }
    violations
}

#[test]
fn source_tree_follows_layering() {
    let root = Path::new("server/src");
    let entries = WalkDir::new(root).into_iter().map(Result::unwrap);
    let sources: Vec<(String, String)> = entries
        .filter(|entry| entry.path().extension() == Some("rs".as_ref()))
        .map(|entry| {
            let path = entry.path().strip_prefix(root).unwrap().to_string_lossy();
            (path.replace('\\', "/"), std::fs::read_to_string(entry.path()).unwrap())
        })
        .collect();
    assert!(sources.iter().any(|(path, _)| path == "lib.rs"));
    let violations = Vec::from_iter(find_violations(&sources));
    assert!(violations.is_empty(), "\n{}", violations.join("\n"));
}

#[test]
fn find_violations_reports_upward_imports_cycles_scattered_impls_and_platform_code() {
    let sources = [
        ("text.rs", "fn f() { format!(\"{}\", crate::cli::NAME); }"),
        ("cli/mod.rs", "use self::a::A; #[cfg(test)] mod tests;"),
        ("cli/a.rs", "use super::b::B; struct A; impl A {} impl A {}"),
        ("cli/b.rs", "impl super::a::A {}"),
        ("cli/tests.rs", "use super::*; impl A {}"),
        ("fs/a.rs", "fn f() { assert!(cfg!(windows)); }"),
        ("fs/b.rs", "fn f() { #[cfg(unix)] g(); }"),
        ("fs/c.rs", "use std::os::unix::fs::symlink;"),
        ("platform/mod.rs", "#[cfg(unix)] use libc::kill;"),
    ];
    let sources = sources.map(|(path, text)| (path.to_owned(), text.to_owned()));
    assert_eq!(
        Vec::from_iter(find_violations(&sources)),
        [
            "crate::cli::a has several inherent impls of A",
            "crate::cli::b implements A, declared elsewhere",
            "crate::fs::a has platform code, which belongs in crate::platform",
            "crate::fs::b has platform code, which belongs in crate::platform",
            "crate::fs::c has platform code, which belongs in crate::platform",
            "crate::text imports crate::cli, which is not below it",
            "import cycle in crate::cli: a, b",
        ]
    );
}
