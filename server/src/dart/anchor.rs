//! Describes a range of a file by the code around it, independently of formatting and position.
//!
//! Manifests store these descriptions, so a change to their tokens invalidates users' allowances.

use std::ops::Range;

use tree_sitter::Node;

use super::fragment::{MARKERS, abbreviate_code, count_tokens, normalize_code};
use super::nodes::{find_child, get_first_named_child};
use super::syntax::Syntax;

/// A literal with more elements is a table, in which each element is described separately.
const MAX_INLINE_ELEMENTS: usize = 16;
/// Code such as `false`, `-1` or `break;` is described together with the branch that it is in.
const MAX_TRIVIAL_TOKENS: usize = 2;
const MAX_BRANCH_DEPTH: usize = 4;

/// Each field except `declaration` is abbreviated code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CodeContext {
    /// The qualified name: `Cart.total`, `Cart.total=` for a setter, `Cart.new` for a constructor.
    pub declaration: String,
    /// The outermost enclosing expression, with the range between `MARKERS`.
    pub expression: String,
    /// The headers of the enclosing branches and loops.
    pub branch: String,
    /// The innermost enclosing statement or table element, with its body.
    pub statement: String,
    /// The siblings of `statement`. Empty at the start or the end of a block.
    pub previous: String,
    pub next: String,
}

pub fn describe_range(syntax: &Syntax, range: Range<usize>) -> CodeContext {
    let path = collect_path(syntax.root(), &range);
    let names: Vec<_> = (0..path.len())
        .filter_map(|depth| Some((depth, find_declared_name(syntax, &path[..=depth])?)))
        .collect();
    let declaration_depth = names.last().map_or(0, |(depth, _)| *depth);
    let mut names: Vec<_> = names.into_iter().map(|(_, name)| name).collect();
    // By name, because the grammar parses a method without a return type as a constructor too.
    if let [class, member, ..] = names.as_mut_slice()
        && class == member
    {
        *member = "new".into();
    }
    let path = &path[declaration_depth..];

    let headers = path.array_windows().rev();
    let headers = headers.filter_map(|&[parent, child]| format_branch(syntax, parent, child));
    let mut headers: Vec<_> = headers.take(MAX_BRANCH_DEPTH).collect();
    let expression = format_expression(syntax, path, range, headers.first());
    headers.reverse();

    let is_item = |&&[parent, node]: &&[Node; 2]| {
        is_statement(node) || (node.is_named() && is_container(parent, node))
    };
    let item = path.array_windows().rfind(is_item).map(|&[_, node]| node);
    let format_item = |node: Option<Node>| {
        node.map_or_default(|node| {
            // Without the `else`, whose chain may be arbitrarily long.
            let last = node.child_by_field_name("consequence").unwrap_or(node);
            abbreviate_code(&syntax.text[node.start_byte()..last.end_byte()])
        })
    };
    let format_sibling = |step: for<'t> fn(&Node<'t>) -> Option<Node<'t>>| {
        format_item(std::iter::successors(item, step).skip(1).find(|node| !node.is_extra()))
    };
    CodeContext {
        declaration: names.join("."),
        expression: abbreviate_code(&expression),
        branch: abbreviate_code(&headers.join("\n… ")),
        statement: format_item(item),
        previous: format_sibling(|node| node.prev_named_sibling()),
        next: format_sibling(|node| node.next_named_sibling()),
    }
}

/// Returns the nodes that contain `range`, from `root` down.
fn collect_path<'t>(root: Node<'t>, range: &Range<usize>) -> Vec<Node<'t>> {
    let (mut path, mut cursor) = (vec![root], root.walk());
    while cursor.goto_first_child_for_byte(range.start).is_some()
        && contains_range(cursor.node(), range)
    {
        path.push(cursor.node());
    }
    path
}

fn contains_range(node: Node, range: &Range<usize>) -> bool {
    node.start_byte() <= range.start && range.end <= node.end_byte()
}

/// Returns the name that the last node of `path` declares. Local variables are not declarations.
fn find_declared_name(syntax: &Syntax, path: &[Node]) -> Option<String> {
    let [.., parent, node] = *path else { return None };
    let get_name = |node: Node| {
        let name = node.child_by_field_name("name")?;
        Some(syntax.get_text(find_child(name, "identifier").unwrap_or(name)).to_owned())
    };
    match node.kind() {
        "class_declaration"
        | "mixin_declaration"
        | "enum_declaration"
        | "extension_type_declaration"
        | "enum_entry" => {
            get_name(node).or_else(|| get_name(find_child(node, "primary_constructor")?))
        }
        "extension_declaration" => get_name(node).or_else(|| {
            let extended_type = syntax.get_text(node.child_by_field_name("class")?);
            Some(format!("extension on {}", normalize_code(extended_type).replace(' ', "")))
        }),
        "initialized_identifier" | "static_final_declaration" => {
            get_name(node).filter(|_| parent.kind().ends_with("_list"))
        }
        "function_declaration"
        | "getter_declaration"
        | "setter_declaration"
        | "method_declaration"
        | "local_function_declaration"
        | "declaration" => {
            let signature = std::iter::successors(find_signature(node), |&s| find_signature(s));
            format_function_name(syntax, signature.last()?)
        }
        _ => None,
    }
}

fn find_signature(node: Node) -> Option<Node> {
    node.named_children(&mut node.walk()).find(|child| child.kind().ends_with("_signature"))
}

fn format_function_name(syntax: &Syntax, signature: Node) -> Option<String> {
    let mut cursor = signature.walk();
    let names = signature.children_by_field_name("name", &mut cursor);
    let name = names.last().map(|name| syntax.get_text(name));
    Some(match signature.kind() {
        "setter_signature" => format!("{}=", name?),
        "operator_signature" => {
            let operator = syntax.get_text(signature.child_by_field_name("operator")?);
            let parameters = signature.child_by_field_name("parameters")?;
            let is_negation = operator == "-" && get_first_named_child(parameters).is_none();
            format!("operator {}{operator}", if is_negation { "unary" } else { "" })
        }
        _ => name?.to_owned(),
    })
}

fn is_statement(node: Node) -> bool {
    node.kind().ends_with("_statement") || node.kind() == "local_variable_declaration"
}

/// Whether `node` is a part of an expression in which `child` is independent of its siblings: a
/// `switch` expression, a map literal or a table.
fn is_container(node: Node, child: Node) -> bool {
    match node.kind() {
        "switch_expression" => child.kind() == "switch_expression_case",
        "list_literal" | "set_or_map_literal" if child.kind() != "type_arguments" => {
            let mut cursor = node.walk();
            let mut elements = node.named_children(&mut cursor).filter(|node| !node.is_extra());
            child.kind() == "map_element" || elements.nth(MAX_INLINE_ELEMENTS).is_some()
        }
        _ => false,
    }
}

/// Formats the expression around `range`, from the inside out. The other contents of a container
/// or of a closure's block become `…`. `header` is that of the innermost branch.
fn format_expression(
    syntax: &Syntax,
    path: &[Node],
    range: Range<usize>,
    header: Option<&String>,
) -> String {
    let text = syntax.text;
    let mut code = format!("{}{}{}", MARKERS[0], &text[range.clone()], MARKERS[1]);
    // `code` stands for the range `inner` of the text. It is `None` between an expression and the
    // next container around it.
    let mut inner = Some(range);
    let mut is_innermost = true;
    for (depth, &node) in path.iter().enumerate().rev() {
        let parent = depth.checked_sub(1).map(|depth| path[depth]);
        if let Some(range) = &inner {
            let Some(outer) = find_expression_range(parent, node, range) else { continue };
            let outer = outer.start.min(range.start)..outer.end.max(range.end);
            code = [&text[outer.start..range.start], &code, &text[range.end..outer.end]].concat();
            if std::mem::take(&mut is_innermost)
                && let Some(header) = header
                && (node.kind() == "block" || count_tokens(&text[outer]) <= MAX_TRIVIAL_TOKENS)
            {
                code = format!("{header}\n… {code}");
            }
            inner = None;
        }
        let Some(parent) = parent else { break };
        if node.kind() == "block" && parent.kind() == "function_expression_body" {
            (code, inner) = (format!("{{ … {code}\n… }}"), Some(node.byte_range()));
        } else if node.is_named() && is_container(parent, node) {
            let mut cursor = parent.walk();
            let bracket = parent.children(&mut cursor).find(|c| matches!(c.kind(), "{" | "["));
            let closing = parent.child(parent.child_count() - 1);
            let content = bracket.zip(closing).map(|(a, b)| a.end_byte()..b.start_byte());
            (code, inner) = (format!("… {code}\n…"), content);
        }
    }
    code
}

/// Returns the range of the outermost expression around `inner`, if `node` delimits one. For a
/// compound statement, that is its header.
fn find_expression_range(
    parent: Option<Node>,
    node: Node,
    inner: &Range<usize>,
) -> Option<Range<usize>> {
    let Some(parent) = parent else {
        return Some(if node.kind() == "source_file" { inner.clone() } else { node.byte_range() });
    };
    let get_field = |name| node.child_by_field_name(name);
    Some(match node.kind() {
        "block" | "try_statement" => inner.clone(),
        "return_statement" | "function_body" => get_first_named_child(node)
            .filter(|&value| contains_range(value, inner))
            .map_or(node.byte_range(), |value| value.byte_range()),
        "initialized_variable_declaration" => get_field("name")?.start_byte()..node.end_byte(),
        "do_statement" => get_field("body")?.end_byte()..node.end_byte(),
        "if_statement" => node.start_byte()..get_field("consequence")?.start_byte(),
        "while_statement" | "for_statement" | "switch_statement" => {
            node.start_byte()..get_field("body")?.start_byte()
        }
        "switch_statement_case" => node.start_byte()..find_child(node, ":")?.end_byte(),
        "optional_formal_parameters" => {
            let mut cursor = node.walk();
            let children: Vec<_> = node.children(&mut cursor).collect();
            let delimiters = || children.iter().filter(|c| !c.is_named() && c.kind() != "=");
            let start = delimiters().rfind(|child| child.end_byte() <= inner.start)?;
            let end = delimiters().find(|child| child.start_byte() >= inner.end)?;
            start.end_byte()..end.start_byte()
        }
        "initializer_list_entry" | "redirection" | "annotation" => node.byte_range(),
        _ if is_statement(node) || parent.kind() == "source_file" => node.byte_range(),
        _ if node.is_named() && is_container(parent, node) => node.byte_range(),
        _ => return None,
    })
}

/// Returns the code of `parent` that selects `child`, if that is one of its branches or its body.
fn format_branch(syntax: &Syntax, parent: Node, child: Node) -> Option<String> {
    let format_until = |end: usize| syntax.text[parent.start_byte()..end].to_owned();
    let is_field = |name| parent.child_by_field_name(name) == Some(child);
    match parent.kind() {
        "if_statement" | "if_element" => {
            let header = format_until(parent.child_by_field_name("consequence")?.start_byte());
            if is_field("alternative") {
                return Some(format!("{header} … else"));
            }
            is_field("consequence").then_some(header)
        }
        "while_statement" | "for_statement" | "for_element" | "do_statement"
        | "switch_statement" => is_field("body").then(|| format_until(child.start_byte())),
        "switch_statement_case" | "switch_statement_default" => {
            let end = find_child(parent, ":")?.end_byte();
            (end <= child.start_byte()).then(|| format_until(end))
        }
        "try_statement" | "finally_clause" if child.kind() == "block" => {
            let mut siblings = std::iter::successors(child.prev_sibling(), Node::prev_sibling);
            let block = siblings.find(|sibling| sibling.kind() == "block");
            let start = block.map_or(parent.start_byte(), |block| block.end_byte());
            Some(syntax.text[start..child.start_byte()].to_owned())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Describes the range between the markers in `source`.
    fn describe_marked_range(source: &str) -> CodeContext {
        let text = source.replace(MARKERS, "");
        let [start, end] = MARKERS.map(|marker| source.find(marker).unwrap());
        let syntax = Syntax::parse(&text);
        assert_eq!(syntax.collect_errors(), [], "{source}");
        describe_range(&syntax, start..end - MARKERS[0].len_utf8())
    }

    #[test]
    fn declaration_is_qualified_name() {
        for (source, expected) in [
            ("f() => «1»;", "f"),
            ("get x => «1»;", "x"),
            ("set x(v) { y = «1»; }", "x="),
            ("const a = 0, b = «1»;", "b"),
            ("var a = 0, b = «1»;", "b"),
            ("f() { var a = 0, b = «1»; }", "f"),
            ("f() { g() => «1»; }", "f.g"),
            ("class A<T> { int get x => «1»; }", "A.x"),
            ("class A { set x(v) { y = «1»; } }", "A.x="),
            ("class A { static const x = «1»; }", "A.x"),
            ("class A { final int x = «1»; }", "A.x"),
            ("class A { A() : x = «1»; }", "A.new"),
            ("class A { const A.b([x = «1»]); }", "A.b"),
            ("class A { A.b() { x = «1»; } }", "A.b"),
            ("class A { factory A.b() => A(«1»); }", "A.b"),
            ("class A { operator -(b) => «1»; }", "A.operator -"),
            ("class A { operator -() => «1»; }", "A.operator unary-"),
            ("mixin M { f() => «1»; }", "M.f"),
            ("enum E { a(«1»); const E(x); }", "E.a"),
            ("extension X on int { f() => «1»; }", "X.f"),
            ("extension on Map<int, A> { f() => «1»; }", "extension on Map<int,A>.f"),
            ("extension type Id<T>(int v) { f() => «1»; }", "Id.f"),
        ] {
            assert_eq!(describe_marked_range(source).declaration, expected, "{source}");
        }
    }

    #[test]
    fn expression_omits_independent_code() {
        let table = format!("f() => [{}«1», 2];", "0, ".repeat(MAX_INLINE_ELEMENTS));
        for (source, expected) in [
            ("f() => a «>» b ? a : b;", "a «>» b ? a : b"),
            ("f() { g(); return a «>» b ? a : b; }", "a «>» b ? a : b"),
            ("f() { final int x = g(a «+» 1,); }", "x = g(a «+» 1)"),
            ("f() { if (a «>» b) { g(); } else { h(); } }", "if (a «>» b)"),
            ("f() { for (var i = 0; i < n; «i++») { g(); } }", "for (var i = 0; i < n; «i++»)"),
            ("f() { do { g(); } while (a «>» b); }", "while (a «>» b);"),
            ("f() { if (a) { g(); return «false»; } }", "if (a) … «false»"),
            ("f() { if (a) { g(); } else «{ h(); }» }", "if (a) … else … «{ h(); }»"),
            ("f() { try { g(); } on E catch (e) «{ h(); }» }", "on E catch (e) … «{ h(); }»"),
            ("f() { switch (a) { case «1»: g(); } }", "case «1»:"),
            ("f() { switch (a) { case 1: return «0»; } }", "case 1: … «0»"),
            ("int f(a) «{ return 1; }»", "«{ return 1; }»"),
            ("f({a = 0, int b = «1», c}) {}", "int b = «1»"),
            ("class A { A() : a = 0, b = «1»; }", "b = «1»"),
            ("f() => xs.any((x) => x «>» 0);", "xs.any((x) => x «>» 0)"),
            ("f() => xs.any((x) { g(); return x «>» 0; });", "xs.any((x) { … x «>» 0 … })"),
            ("f() => switch (a) { 1 => «2», _ => 3 };", "switch (a) {… 1 => «2» …}"),
            ("const m = {'a': «1», 'b': 2};", "m = {… 'a': «1» …}"),
            ("f() => [0, «1», 2];", "[0, «1», 2]"),
            (&table, "[… «1» …]"),
        ] {
            assert_eq!(describe_marked_range(source).expression, expected, "{source}");
        }
    }

    #[test]
    fn context_has_branches_statement_and_siblings() {
        let source = "f() { while (a) { g(); // b\n if (c «>» 0) h(); else i(); /* d */ } }";
        let CodeContext { branch, statement, previous, next, .. } = describe_marked_range(source);
        assert_eq!(
            [branch, statement, previous, next],
            ["while (a)", "if (c > 0) h();", "g();", ""]
        );
    }
}
